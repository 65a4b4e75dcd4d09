from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from clinie.cli import training_options
from clinie.cli.app import register_command
from clinie.cli.options import JobsOption, OutputFormat, OverwriteOption, ProjectOption, open_selected_project
from clinie.cli.output import print_message, print_rows, to_single_line, track_progress
from clinie.common.errors import InputError


@register_command(
    "features", "clinie features", "clinie features out --features word2vec --vectors-from supplement --window 7"
)
def write_features(
    directory: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Default: reports/features.")] = None,
    features: training_options.FeaturesOption = None,
    ngrams: training_options.NgramsOption = None,
    terms: training_options.TermsOption = None,
    window: training_options.WindowOption = None,
    vectors_from: training_options.VectorsFromOption = None,
    pretrained: training_options.PretrainedOption = None,
    seed: training_options.SeedOption = 0,
    overwrite: OverwriteOption = False,
    jobs: JobsOption = None,
    project: ProjectOption = None,
) -> None:
    """Write each record's features and labels as CSV files.

    Without --features: tf-idf of 1- to 3-grams, and word2vec. Records are named by study code.
    """
    provided_options = training_options.extract_published_options(locals())

    from clinie.exports.output_guard import check_output_paths, is_feature_table
    from clinie.learning.corpus import Corpus
    from clinie.learning.feature_export import iter_feature_tables
    from clinie.learning.published.options import parse_options
    from clinie.search.session import open_search_session
    from clinie.storage.atomic import replace_atomically

    if directory and directory.is_file():
        raise InputError(f"{directory} is a file. Specify a directory for the features.")
    with open_selected_project(project) as study, open_search_session(study, track_progress) as searcher:
        directory, file_names = directory or study.reports_directory / "features", []
        tables = list(iter_feature_tables(Corpus(study, searcher, jobs), parse_options(provided_options), seed))
        recognizers = {directory / f"{table.name}.csv": is_feature_table for table in tables}
        check_output_paths(study, recognizers, overwrite=overwrite)
        for name, columns, rows in tables:
            file_names.append(f"{name}.csv")
            with (
                replace_atomically(directory / file_names[-1]) as temporary_path,
                temporary_path.open("w", encoding="utf-8", newline="") as file,
                redirect_stdout(file),
            ):
                print_rows((dict(zip(columns, row, strict=True)) for row in rows), columns, OutputFormat.csv)
    print_message(to_single_line(f"Wrote {', '.join(file_names)} in {directory}."))
