from pathlib import Path
from typing import Annotated

import typer

from clinie.cli import training_options
from clinie.cli.app import register_command
from clinie.cli.options import (
    EncoderOption,
    FormatOption,
    JobsOption,
    LabelsOption,
    MeaningOption,
    OutputFormat,
    OverwriteOption,
    ProjectOption,
    open_selected_project,
)
from clinie.cli.output import print_message, print_rows, to_single_line, track_progress
from clinie.common.errors import InputError


@register_command(
    "evaluate", "clinie evaluate", "clinie evaluate --test test.xlsx --answers ctakes.csv --by-label --format csv"
)
def run_evaluation(
    label: LabelsOption = None,
    model: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help=f"{training_options.MODEL_NAMES}; may be repeated.")
    ] = None,
    folds: Annotated[int, typer.Option(min=2, help="For cross-validation by record, which is the default.")] = 5,
    test: Annotated[Path | None, typer.Option(metavar="FILE", help="Test on this label sheet instead.")] = None,
    published: Annotated[
        bool, typer.Option("--published-protocol", help="Test each label on its own 17 records instead.")
    ] = False,
    answers: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Another tool's record_id and label rows, to score too.")
    ] = None,
    by_label: Annotated[bool, typer.Option("--by-label", help="Add a row for each label.")] = False,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: reports/evaluation.html.")] = None,
    recall: training_options.RecallOption = None,
    seed: training_options.SeedOption = 0,
    meaning: MeaningOption = False,
    encoder: EncoderOption = None,
    preset: training_options.PresetOption = None,
    features: training_options.FeaturesOption = None,
    ngrams: training_options.NgramsOption = None,
    terms: training_options.TermsOption = None,
    window: training_options.WindowOption = None,
    vectors_from: training_options.VectorsFromOption = None,
    pretrained: training_options.PretrainedOption = None,
    supplement: training_options.SupplementOption = None,
    resample: training_options.ResampleOption = None,
    level: training_options.LevelOption = None,
    aggregate: training_options.AggregateOption = None,
    sum_above: training_options.SumAboveOption = None,
    grid: training_options.GridOption = None,
    members: training_options.MembersOption = None,
    overwrite: OverwriteOption = False,
    form: FormatOption = OutputFormat.table,
    jobs: JobsOption = None,
    project: ProjectOption = None,
) -> None:
    """Measure models on held-out records, beside exact match.

    Each model is trained anew without the records that it is tested on. A report with plots and errors is written too.
    """
    from clinie.exports.output_guard import check_output_paths, is_html_report
    from clinie.learning.corpus import Corpus
    from clinie.learning.evaluation.runner import (
        EVALUATE_COLUMNS,
        EvaluationProtocol,
        evaluate_models,
        write_evaluation_report,
    )
    from clinie.search.session import open_search_session

    if test and published:
        raise InputError("--test and --published-protocol are two ways to choose the test records. Give one.")
    model_plans = training_options.build_plans(model or [], locals())
    with open_selected_project(project) as study, open_search_session(study, track_progress) as searcher:
        path = report or study.reports_directory / "evaluation.html"
        check_output_paths(study, {path: is_html_report}, overwrite=overwrite)
        protocol = EvaluationProtocol(folds, test, published, seed)
        evaluation = evaluate_models(
            Corpus(study, searcher, jobs), model_plans, protocol, label or (), answers or (), track_progress
        )
        rows = evaluation.iter_rows(per_label=by_label)
        if form is OutputFormat.table:
            columns = [name for name in EVALUATE_COLUMNS[:9] if by_label or name != "label"]
            print_rows(map(_format_intervals, rows), columns, form)
        else:
            print_rows(rows, EVALUATE_COLUMNS, form)
        write_evaluation_report(evaluation, path)
    print_message(to_single_line(" ".join([f"{evaluation.method}.", *evaluation.notes, f"Plots and errors: {path}"])))


def _format_intervals(row: dict[str, object]) -> dict[str, object]:
    metric_names = (name for name in row if f"{name}_low" in row and row[name] is not None)
    return row | {
        name: f"{row[name]:.2f} ({row[f'{name}_low']:.2f}-{row[f'{name}_high']:.2f})" for name in metric_names
    }
