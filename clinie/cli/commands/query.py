import datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from clinie.cli.app import register_command
from clinie.cli.options import (
    EncoderOption,
    FormatOption,
    MeaningOption,
    OutputFormat,
    ProjectOption,
    open_selected_project,
    resolve_encoder_option,
)
from clinie.cli.output import print_rows, track_progress
from clinie.common.errors import InputError


def _create_date_option(help_text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help=help_text)
    return option


@register_command(
    "query",
    'clinie query "sedation"',
    "clinie query sedation --after risperidone --within 30",
    'clinie query SSRI AND "sexual dysfunction" NOT bupropion --format csv',
)
def run_query(
    terms: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="TERM...", help="Each is a question of its own, unless joined by AND, OR, NOT or AFTER."
        ),
    ] = None,
    terms_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A term a line, or a table with a `term` column; - is stdin.")
    ] = None,
    negatives: Annotated[
        bool, typer.Option("--all", help="Add records where it is only denied, a relative's, or the like.")
    ] = False,
    every: Annotated[bool, typer.Option("--every", help="Every mention, not only each record's best.")] = False,
    after: Annotated[
        str | None, typer.Option(metavar="TERM", help="Only on or after a day on which this term is affirmed.")
    ] = None,
    within: Annotated[
        int | None, typer.Option(metavar="DAYS", min=0, help="At most so long after it, or between terms with AND.")
    ] = None,
    since: Annotated[datetime.datetime | None, _create_date_option("Only pages of this date or later.")] = None,
    until: Annotated[datetime.datetime | None, _create_date_option("Only pages of this date or earlier.")] = None,
    record: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only this record; may be repeated.")] = None,
    source: Annotated[
        Literal["text"] | None,
        typer.Option(case_sensitive=False, help="Answer from the text alone, ignoring sheets, models and review."),
    ] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Say which alias and cue decided each answer.")] = False,
    meaning: MeaningOption = False,
    encoder: EncoderOption = None,
    form: FormatOption = OutputFormat.table,
    project: ProjectOption = None,
) -> None:
    """Find who has or had any condition, event or medication.

    It needs no training. Brands, lay terms and abbreviations are found too, and each answer has its sentence and page.
    A term that names a label is answered by review, else the sheet, else the model, else the text.
    """
    from clinie.cli.answer_table import print_stale_warning, print_unread_warning
    from clinie.cli.query_report import print_query_hints, print_query_result
    from clinie.query.runner import QUERY_COLUMNS, QueryOptions, QueryRunner
    from clinie.search.query_parser import parse_queries, parse_query
    from clinie.search.session import check_unread_files, open_search_session
    from clinie.tables.phrase_lists import read_phrase_list

    file_terms = read_phrase_list(terms_file, ("term", "terms", "query")) if terms_file else []
    questions = list(dict.fromkeys([*parse_queries(terms or []), *map(parse_query, file_terms)]))
    if not questions:
        raise InputError(f"{terms_file} has no terms." if terms_file else 'Give a term: clinie query "sedation".')
    options = QueryOptions(
        record or (),
        since and since.date(),
        until and until.date(),
        after,
        within,
        negatives,
        every,
        resolve_encoder_option(meaning, encoder),
        source,
    )
    with open_selected_project(project) as study, open_search_session(study, track_progress) as searcher:
        unread_files = check_unread_files(study)
        runner = QueryRunner(study, searcher, options, track_progress)
        results = (print_query_hints(study, runner, result, len(questions)) for result in runner.run_queries(questions))
        if form is OutputFormat.table:
            for index, result in enumerate(results):
                print(end="\n" if index else "")
                print_query_result(runner, result, explain)
        else:
            print_rows(runner.iter_rows(results), QUERY_COLUMNS, form)
        print_stale_warning(runner.stale_models)
        print_unread_warning(
            unread_files,
            (
                (runner.row_builder.get_record_id(indexed_record.id), indexed_record.unread_page_count)
                for indexed_record in runner.records
            ),
        )
