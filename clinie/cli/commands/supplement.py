from pathlib import Path
from typing import Annotated

import typer

from clinie.cli.app import register_command
from clinie.cli.options import FormatOption, JobsOption, OutputFormat, ProjectOption, open_selected_project
from clinie.cli.output import print_message, print_rows, to_single_line, track_progress


@register_command("supplement add", "clinie supplement add NOTEEVENTS.csv.gz", "clinie supplement add ../other-study")
def add_source(
    source: Annotated[Path, typer.Argument(metavar="PATH", help="A table of notes, or another project's directory.")],
    text_column: Annotated[str | None, typer.Option(metavar="NAME", help="Default: text.")] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="Such as cp1252. Default: utf-8.")] = None,
    jobs: JobsOption = None,
    project: ProjectOption = None,
) -> None:
    """Index outside notes, such as MIMIC's.

    They are kept in private/, and give positives to `train --supplement`. A source of the same name is replaced.
    """
    from clinie.common.messages import format_count
    from clinie.learning.supplement_import import add_supplement

    with open_selected_project(project) as study:
        added = add_supplement(study, source, text_column, encoding, jobs, track_progress)
    size_summary = f"{format_count(added.notes, 'note')}, {format_count(added.words, 'word')}"
    print_message(
        to_single_line(
            f"Added {added.name}: {size_summary}. Use it with `clinie train --model NAME --supplement random`."
        )
    )


@register_command("supplement list", "clinie supplement list")
def list_sources(form: FormatOption = OutputFormat.table, project: ProjectOption = None) -> None:
    """List the sources of outside notes."""
    from clinie.storage.supplement_store import SupplementStore

    with open_selected_project(project) as study:
        rows = [source._asdict() for source in SupplementStore(study).list_sources()]
    print_rows(rows, ["name", "notes", "sentences", "words"], form)


@register_command("supplement remove", "clinie supplement remove NOTEEVENTS.csv.gz")
def remove_source(
    name: Annotated[str, typer.Argument(metavar="NAME", help="As `clinie supplement list` shows it.")],
    project: ProjectOption = None,
) -> None:
    """Delete a source's notes from the project."""
    from clinie.storage.supplement_store import SupplementStore

    with open_selected_project(project) as study, study.lock_for_writing():
        SupplementStore(study).remove(name)
    print_message(to_single_line(f"Removed {name}."))
