import sys
from contextlib import ExitStack, closing
from typing import Annotated

import typer

from clinie.cli.app import register_command
from clinie.cli.options import ProjectOption, open_selected_project
from clinie.cli.output import print_message, to_single_line, track_progress
from clinie.common.errors import InputError


@register_command("review", "clinie review", 'clinie review --reviewer "second reader" --recall 0.9')
def start_review(
    reviewer: Annotated[str, typer.Option(metavar="NAME", help="Who is reviewing. Default: the login name.")] = "",
    recall: Annotated[float, typer.Option(min=0.5, max=1, help="The recall that the stopping rule aims at.")] = 0.95,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Default: any free one.", show_default=False)] = 0,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the link.")] = False,
    project: ProjectOption = None,
) -> None:
    """Confirm answers in the browser, and estimate what was missed.

    The page is served to this machine only. Each decision is saved at once, so Ctrl-C loses nothing.
    """
    import getpass
    import webbrowser

    from clinie.review.controller import ReviewController
    from clinie.review.server import create_redirect_file
    from clinie.review.session import run_review_server

    try:
        name = to_single_line(reviewer) or getpass.getuser()
    except KeyError, OSError:
        raise InputError("This login has no name. Give one with --reviewer NAME.") from None

    with (
        open_selected_project(project) as study,
        closing(ReviewController(study, name, recall, track_progress)) as controller,
        ExitStack() as exit_stack,
    ):

        def show_url(url: str) -> None:
            print(url, flush=True)
            print_message(f"Reviewing as {name}. Open the link above on this machine; Ctrl-C ends the review.")
            if sys.stdout.isatty() and not no_browser:
                webbrowser.open(exit_stack.enter_context(create_redirect_file(url, study.root)))

        run_review_server(study, controller, port, show_url)
