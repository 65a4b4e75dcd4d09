from pathlib import Path
from typing import Annotated

import typer

from clinie.cli.app import register_command
from clinie.cli.options import FormatOption, OutputFormat, ProjectOption, open_selected_project
from clinie.cli.output import print_message, print_rows
from clinie.common.messages import format_count, format_truncated_list

TermsArgument = Annotated[
    list[str], typer.Argument(metavar="TERM...", help="Words or phrases; - reads one a line from stdin.")
]


@register_command("mask always", 'clinie mask always "Blue Heron Lodge" Ziggy')
def add_always_masked(terms: TermsArgument, project: ProjectOption = None) -> None:
    """Mask these words or phrases wherever they occur."""
    from clinie.search.term_masking import mask_terms

    terms = _expand_stdin(terms)
    with open_selected_project(project) as study:
        _print_list_update(terms, "always", mask_terms(study, terms))


@register_command("mask never", "clinie mask never Vraylar")
def add_never_masked(terms: TermsArgument, project: ProjectOption = None) -> None:
    """Leave these words or phrases as they are.

    A word is still masked as a name after a title ("Mr. Parkinson"), and in a record whose roster row has it.
    """
    from clinie.cleaning.mask_lists import add_terms

    terms = _expand_stdin(terms)
    with open_selected_project(project) as study:
        add_terms(study, "never", terms)
    _print_list_update(terms, "never", 0)


@register_command("mask remove", "clinie mask remove Ziggy")
def remove_listed_terms(terms: TermsArgument, project: ProjectOption = None) -> None:
    """Take words or phrases off both lists."""
    from clinie.cleaning.mask_lists import remove_terms

    with open_selected_project(project) as study:
        removed_count = remove_terms(study, _expand_stdin(terms))
    print_message(
        f"Removed {format_count(removed_count, 'term')}."
        + (" Run `clinie clean` to apply that." if removed_count else "")
    )


@register_command("mask list", "clinie mask list")
def list_terms(form: FormatOption = OutputFormat.table, project: ProjectOption = None) -> None:
    """Print both lists."""
    from clinie.storage.mask_store import MASK_LIST_NAMES, MaskListStore

    with open_selected_project(project) as study:
        rows = [{"list": name, "term": term} for name in MASK_LIST_NAMES for term in MaskListStore(study).read(name)]
    print_rows(rows, ["list", "term"], form)


@register_command(
    "mask roster", "clinie mask roster participants.xlsx", "clinie mask roster staff.csv --name-column Attending"
)
def import_roster_file(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table of record_id, name, phone, address and so on.")],
    record_column: Annotated[str | None, typer.Option(metavar="NAME", help="Default: record_id.")] = None,
    name_column: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A column of names that its heading does not give away.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="Such as cp1252. Default: utf-8.")] = None,
    project: ProjectOption = None,
) -> None:
    """Read a table of known identifiers, to mask them even where nothing else gives them away.

    A row without a record id, such as a staff member's, counts for every record. The table replaces any earlier one.
    """
    from clinie.cleaning.roster import import_roster

    with open_selected_project(project) as study:
        report = import_roster(
            study, file, record_column=record_column, name_columns=name_column or (), encoding=encoding
        )
    scope = format_count(report.record_count, "record") if report.record_count else "every record"
    print_message(f"Read {format_count(report.value_count, 'identifier')} of {scope}. Run `clinie clean` to mask them.")
    if report.unread_record_count:
        print_message(
            f"The project has no documents of {format_count(report.unread_record_count, 'listed record')}. "
            f"Check the ids if it should."
        )
    if report.ignored_columns:
        print_message(
            f"Columns left out: {format_truncated_list(report.ignored_columns, 12)}. If one holds names, say so "
            f"with --name-column."
        )


def _print_list_update(terms: list[str], list_name: str, cleaned_count: int) -> None:
    cleaning_summary = f", and cleaned {format_count(cleaned_count, 'record')} again" if cleaned_count else ""
    print_message(
        f"Put {format_count(len(terms), 'term')} on the {list_name}-mask list{cleaning_summary}. Run `clinie "
        f"clean` to apply that throughout."
    )


def _expand_stdin(terms: list[str]) -> list[str]:
    from clinie.tables.phrase_lists import read_phrase_list

    return [
        term
        for argument in terms
        for term in (read_phrase_list(Path(argument), ["term"]) if argument == "-" else [argument])
    ]
