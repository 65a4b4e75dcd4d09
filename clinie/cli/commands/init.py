from pathlib import Path
from typing import Annotated

import typer

from clinie.cli.app import register_command
from clinie.cli.options import LanguageChoice
from clinie.cli.output import print_message


@register_command("init", "clinie init study", "clinie init onderzoek --language nl")
def init_project(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The project directory; it may exist already.")],
    language: Annotated[LanguageChoice, typer.Option(case_sensitive=False, help="The charts' language.")] = (
        LanguageChoice.en
    ),
) -> None:
    """Make a project."""
    from clinie.pipeline.initialization import create_project

    create_project(directory, language.code)
    print_message(
        f"Made {directory}. Copy the charts into {directory / 'documents'}, one directory for each patient, "
        f"then run `clinie run` there."
    )
