"""Options that several commands share."""

from contextlib import AbstractContextManager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from clinie.languages import Language
    from clinie.storage.project import Project


class OutputFormat(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    jsonl = "jsonl"


class LanguageChoice(StrEnum):
    en = "en"
    nl = "nl"

    @property
    def code(self) -> Language:
        return self.value


ProjectOption = Annotated[
    Path | None, typer.Option("--project", metavar="DIR", help="The project. Default: the nearest one from here up.")
]
FormatOption = Annotated[OutputFormat, typer.Option("--format", case_sensitive=False, help="How to print the rows.")]
LabelsOption = Annotated[
    list[str] | None,
    typer.Option("--label", metavar="NAME", help="A label, or CATEGORY:NAME; may be repeated. Default: all."),
]
MeaningOption = Annotated[
    bool, typer.Option("--meaning", help="Match by meaning too, with the encoder from `clinie models fetch`.")
]
EncoderOption = Annotated[
    Path | None,
    typer.Option("--encoder", metavar="DIR", help="Match by meaning too, with the encoder in this directory."),
]


def _use_scheduler(address: str | None) -> None:
    if address:
        from clinie.common.dask_executor import validate_address
        from clinie.common.executors import scheduler_address

        validate_address(address)
        scheduler_address.set(address)


SchedulerOption = Annotated[
    str | None,
    typer.Option(
        "--scheduler",
        metavar="ADDRESS",
        callback=_use_scheduler,
        help="Do the work on a Dask cluster: tls://HOST:PORT.",
    ),
]
OverwriteOption = Annotated[
    bool, typer.Option("--overwrite", help="Replace a file that is not an earlier output of this command.")
]
JobsOption = Annotated[int | None, typer.Option("--jobs", "-j", min=1, help="Worker processes. Default: one a core.")]

global_options: dict[str, Path | None] = {"project": None}
"""`clinie --project DIR status` means the same as `clinie status --project DIR`."""


def open_selected_project(directory: Path | None) -> AbstractContextManager[Project]:
    from clinie.pipeline.project_context import open_project

    return open_project(directory or global_options["project"])


def resolve_encoder_option(meaning: bool, directory: Path | None) -> str | None:
    """Return the encoder directory, "" for the downloaded encoder, or None to disable semantic matching."""
    return str(directory.resolve()) if directory else "" if meaning else None
