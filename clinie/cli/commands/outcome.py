import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer

from clinie.cli.app import register_command
from clinie.cli.options import (
    FormatOption,
    JobsOption,
    OutputFormat,
    OverwriteOption,
    ProjectOption,
    open_selected_project,
)
from clinie.cli.output import print_message, print_rows, to_single_line, track_progress
from clinie.cli.training_options import SeedOption


class HistoryChoice(StrEnum):
    all = "all"
    month = "month"
    auto = "auto"


_MODEL_HELP = "default, lr, svm, rf, bert, or bert-, siamese- or triplet- before lr, svm or rf."
_HISTORY_HELP = "All notes, the last month of them, or a length chosen within the training patients."
FileArgument = Annotated[Path, typer.Argument(metavar="FILE", help="A table of record_id, outcome (1 or 0) and date.")]
HorizonOption = Annotated[
    list[int] | None,
    typer.Option(metavar="DAYS", min=0, max=36500, help="Days between the last note and the outcome; may be repeated."),
]
SameDayOption = Annotated[bool, typer.Option("--same-day", help="At horizon 0, use notes of the outcome's own day.")]
CandidatesOption = Annotated[int, typer.Option(min=1, help="Settings that the search of lr, svm and rf tries.")]
TransformerOption = Annotated[
    str | None, typer.Option(metavar="NAME|DIR", help="A Hugging Face model. Default: BERT, or BERTje for Dutch.")
]
EpochsOption = Annotated[int, typer.Option(min=0, help="Of fine-tuning.")]
PairsOption = Annotated[int, typer.Option(min=16, help="Siamese pairs or triplets in an epoch.")]
PretrainOption = Annotated[int, typer.Option(min=0, metavar="EPOCHS", help="First pre-train on the project's notes.")]


@register_command(
    "outcome evaluate",
    "clinie outcome evaluate admissions.csv --by sex",
    "clinie outcome evaluate admissions.csv --horizon 7 --model default --model lr",
)
def evaluate_outcome_models(
    file: FileArgument,
    horizon: HorizonOption = None,
    history: Annotated[
        list[HistoryChoice] | None, typer.Option(help=f"{_HISTORY_HELP} Default: all and month.")
    ] = None,
    model: Annotated[list[str] | None, typer.Option(metavar="NAME", help=f"{_MODEL_HELP} May be repeated.")] = None,
    split: Annotated[
        Literal["patient", "time"], typer.Option(help="Test on other patients, or on the latest 30% of them.")
    ] = "patient",
    folds: Annotated[int, typer.Option(min=1, help="For --split patient. 1 is one split of 70 to 30.")] = 5,
    by: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Add results for each of its values.")] = None,
    same_day: SameDayOption = False,
    candidates: CandidatesOption = 100,
    transformer: TransformerOption = None,
    epochs: EpochsOption = 4,
    pairs: PairsOption = 1200,
    pretrain: PretrainOption = 0,
    seed: SeedOption = 0,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: reports/outcome.html.")] = None,
    overwrite: OverwriteOption = False,
    form: FormatOption = OutputFormat.table,
    jobs: JobsOption = None,
    project: ProjectOption = None,
) -> None:
    """Measure how well earlier notes predict an outcome.

    The default horizons are 0, 3, 7, 10, 14, 30, 60, 90 and 180 days. A report with plots is written too.
    """
    from clinie.exports.output_guard import check_output_paths, is_html_report
    from clinie.learning.corpus import Corpus
    from clinie.outcomes.evaluation import OutcomeSplitStrategy
    from clinie.outcomes.forecasting import OutcomeStudy
    from clinie.outcomes.models import OutcomeTrainingConfig, load_outcome_method
    from clinie.outcomes.report import OUTCOME_COLUMNS, write_outcome_report
    from clinie.search.session import open_search_session

    names = list(dict.fromkeys(model or ["default"]))
    configs = [
        OutcomeTrainingConfig(name, seed, candidates, transformer, epochs, pairs, pretrain, jobs)
        for name in names
        if load_outcome_method(name)
    ]
    histories = [choice.value for choice in dict.fromkeys(history or [HistoryChoice.all, HistoryChoice.month])]
    splitting = OutcomeSplitStrategy(split == "time", folds)
    with open_selected_project(project) as study, open_search_session(study, track_progress) as searcher:
        path = report or study.reports_directory / "outcome.html"
        check_output_paths(study, {path: is_html_report}, overwrite=overwrite)
        outcome_study = OutcomeStudy(Corpus(study, searcher, jobs), file, by or (), same_day, track_progress)
        results = list(outcome_study.evaluate(horizon or (), histories, configs, splitting))
        columns = OUTCOME_COLUMNS[:13] + ["group"] * bool(by) if form is OutputFormat.table else OUTCOME_COLUMNS
        print_rows((result.to_row() for result in results), columns, form)
        write_outcome_report(path, results, [splitting.description, *outcome_study.notes])
    print_message(to_single_line(" ".join([*outcome_study.notes, f"Plots and intervals: {path}"])))


@register_command("outcome train", "clinie outcome train admissions.csv --horizon 7")
def train_outcome_models(
    file: FileArgument,
    horizon: HorizonOption = None,
    history: Annotated[
        HistoryChoice | None, typer.Option(help=f"{_HISTORY_HELP} Default: auto, or month with --model.")
    ] = None,
    model: Annotated[str, typer.Option(metavar="NAME", help=_MODEL_HELP)] = "default",
    same_day: SameDayOption = False,
    candidates: CandidatesOption = 100,
    transformer: TransformerOption = None,
    epochs: EpochsOption = 4,
    pairs: PairsOption = 1200,
    pretrain: PretrainOption = 0,
    seed: SeedOption = 0,
    jobs: JobsOption = None,
    project: ProjectOption = None,
) -> None:
    """Train a model for each horizon, on every patient in the table."""
    from clinie.learning.corpus import Corpus
    from clinie.outcomes.forecasting import OutcomeStudy
    from clinie.outcomes.models import OutcomeTrainingConfig, load_outcome_method
    from clinie.search.session import open_search_session

    load_outcome_method(model)
    history = history or (HistoryChoice.auto if model == "default" else HistoryChoice.month)
    config = OutcomeTrainingConfig(model, seed, candidates, transformer, epochs, pairs, pretrain, jobs)
    with (
        open_selected_project(project) as study,
        study.lock_for_writing(),
        open_search_session(study, track_progress) as searcher,
    ):
        outcome_study = OutcomeStudy(Corpus(study, searcher, jobs), file, (), same_day, track_progress)
        trained_horizons = [
            str(outcome_model.horizon) for outcome_model in outcome_study.train(horizon or (), history.value, config)
        ]
    print_message(
        to_single_line(
            " ".join(
                [*outcome_study.notes, f"Trained {model} for {', '.join(trained_horizons)} days before the outcome."]
            )
        )
    )


@register_command("outcome predict", "clinie outcome predict --horizon 7 --format csv")
def predict_outcomes(
    horizon: HorizonOption = None,
    as_of: Annotated[
        datetime.datetime | None,
        typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="Use notes up to this day. Default: all."),
    ] = None,
    form: FormatOption = OutputFormat.table,
    jobs: JobsOption = None,
    project: ProjectOption = None,
) -> None:
    """Give each record's probability of the outcome, with the sentences behind it."""
    from clinie.common.messages import format_count, format_truncated_list
    from clinie.learning.corpus import Corpus
    from clinie.outcomes.forecasting import FORECAST_COLUMNS, OutcomeForecaster
    from clinie.outcomes.report import RESEARCH_USE_WARNING
    from clinie.search.session import open_search_session

    with open_selected_project(project) as study, open_search_session(study, track_progress) as searcher:
        forecaster = OutcomeForecaster(
            Corpus(study, searcher, jobs), horizon or (), as_of and as_of.date(), track_progress
        )
        table_columns = ["record_id", "horizon", "probability", "positive", "date", "document", "page", "evidence"]
        print_rows(forecaster.iter_rows(), table_columns if form is OutputFormat.table else FORECAST_COLUMNS, form)
    if forecaster.undated_page_count:
        print_message(f"Left out: {format_count(forecaster.undated_page_count, 'undated page')}.")
    if forecaster.records_without_text:
        print_message(
            to_single_line(
                f"No prediction, for want of dated text: {format_truncated_list(forecaster.records_without_text)}."
            )
        )
    print_message(RESEARCH_USE_WARNING)
