import sys
from pathlib import Path
from typing import Annotated

import typer

from clinie.cli.app import register_command
from clinie.cli.options import JobsOption, ProjectOption, SchedulerOption, open_selected_project
from clinie.cli.output import print_message, track_progress
from clinie.common.errors import EXIT_UNREADABLE_FILES, InputError


@register_command("ocr", "clinie ocr", "clinie ocr /media/scans --manifest files.xlsx")
def run_ocr(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="Files and directories. Default: documents/ and earlier paths."),
    ] = None,
    manifest: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of file, record_id and, optionally, date.")
    ] = None,
    ask_password: Annotated[
        bool, typer.Option("--ask-password", help="For locked PDFs: type it, or pipe in passwords, one a line.")
    ] = False,
    retry: Annotated[bool, typer.Option("--retry", help="Read the pages that failed again.")] = False,
    remove: Annotated[
        bool, typer.Option("--remove", help="Take what was read from PATH, or imported from it, out of the project.")
    ] = False,
    jobs: JobsOption = None,
    _scheduler: SchedulerOption = None,
    project: ProjectOption = None,
) -> None:
    """Read scans and documents.

    A record is a first-level subdirectory, or a loose file's name without its extension. Only what is new or has
    changed is read. Exit status 3 means that some files or pages could not be read.
    """
    from clinie.cli.reading_report import print_reading_report
    from clinie.common.messages import format_count
    from clinie.reading.sources import read_files, remove_source

    with open_selected_project(project) as study:
        if remove:
            if not paths:
                raise InputError("--remove needs the path that was given to `clinie ocr` or `clinie import`.")
            for path in paths:
                print_message(
                    f"{path}: removed {format_count(remove_source(study, path), 'document')}. Run `clinie run` "
                    f"to finish."
                )
            return
        passwords = _read_passwords() if ask_password else []
        report = read_files(
            study, paths or (), manifest=manifest, passwords=passwords, retry=retry, jobs=jobs, progress=track_progress
        )
        if not (report.files or report.removed or report.unavailable_paths):
            searched_paths = ", ".join(map(str, paths or [study.documents_directory]))
            raise InputError(
                f"There are no files in {searched_paths}. Copy the charts there, one directory per patient."
            )
    print_reading_report(report)
    if report.has_failures:
        raise typer.Exit(EXIT_UNREADABLE_FILES)


def _read_passwords() -> list[str]:
    from getpass import getpass

    return [getpass("Password: ")] if sys.stdin.isatty() else sys.stdin.read().splitlines()
