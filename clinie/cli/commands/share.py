from pathlib import Path
from typing import Annotated

import typer

from clinie.cli.app import register_command
from clinie.cli.options import ProjectOption, open_selected_project
from clinie.cli.output import print_message, to_single_line, track_progress
from clinie.common.errors import ClinieError

_MAX_LEAKS_SHOWN = 50


@register_command("share", "clinie share ../for-site-b", 'clinie share ../for-site-b --allow "Glasgow"')
def write_shared_copy(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A new directory, outside the project.")],
    allow: Annotated[
        list[str] | None, typer.Option(metavar="TERM", help="A find that identifies nobody; may be repeated.")
    ] = None,
    project: ProjectOption = None,
) -> None:
    """Write a de-identified copy of the project for another site.

    The copy is first searched for every known identifier. If one is found, nothing is written.
    """
    from clinie.common.messages import format_count
    from clinie.exports.sharing import share_project

    with open_selected_project(project) as study:
        leaks = share_project(study, directory, allow or (), track_progress)
    first_leaks = {leak.value: leak for leak in reversed(leaks)}
    for _, leak in sorted(first_leaks.items())[:_MAX_LEAKS_SHOWN]:
        print_message(to_single_line(f'{leak.path}, line {leak.line}: "{leak.value}" ({leak.kind.lower()})'))
    if leaks:
        raise ClinieError(
            f"The copy would hold {format_count(len(first_leaks), 'known identifier')}, so nothing was written. Run "
            "`clinie mask always TERM` for each, or add --allow TERM if it identifies nobody there."
        )
    print_message(f"Wrote {directory}. No known identifier is in it; `clinie audit` looks for unknown ones.")
