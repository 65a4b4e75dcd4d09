"""The entry point, and the only place that converts an error to a message and an exit status."""

import gc
import io
import os
import sqlite3
import sys
from pathlib import Path
from typing import Annotated, NoReturn

from clinie import __version__
from clinie.common.errors import CacheDiscardedError, ClinieError

_SIGINT_EXIT_STATUS = 130


def main() -> None:
    # Commands allocate millions of small objects and few cycles, so the default GC thresholds waste time.
    gc.set_threshold(200_000, 30, 100)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        _run_app()
    except ClinieError as error:
        _exit_with_error(str(error), error.exit_status)
    except BrokenPipeError:
        # `clinie show | head`: the consumer closed the pipe, which is not an error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        path_prefix = f"{error.filename}: " if error.filename else ""
        _exit_with_error(
            f"{path_prefix}{error.strerror or type(error).__name__}. Fix the cause and rerun the command.", 1
        )
    except sqlite3.DatabaseError as error:
        _exit_with_error(
            f"The project's database cannot be used: {error}. Check the disk's free space and permissions.", 1
        )
    except Exception as error:
        _exit_with_error(_format_bug_report(error), 1)


def _run_app() -> None:
    import typer

    from clinie.cli.app import app, load_commands
    from clinie.cli.options import ProjectOption, global_options
    from clinie.cli.output import output_state

    def show_version(is_requested: bool) -> None:
        if is_requested:
            print(f"clinie {__version__}")
            raise typer.Exit

    @app.callback()
    def set_global_options(
        project: ProjectOption = None,
        _: Annotated[bool, typer.Option("--version", callback=show_version, help="Print the version.")] = False,
    ) -> None:
        global_options["project"] = project

    load_commands()
    try:
        app(prog_name="clinie")
    except CacheDiscardedError:
        if output_state.has_begun:
            raise
        app(prog_name="clinie")
    except SystemExit as exit_error:
        if exit_error.code == _SIGINT_EXIT_STATUS:
            sys.stdout.flush()
            os._exit(_SIGINT_EXIT_STATUS)  # A normal exit waits for threads, and Ctrl-C can leave one stuck on a lock.
        if not isinstance(exit_error.__context__, BrokenPipeError):  # Typer converts it to a non-zero exit.
            raise
    finally:
        sys.stdout.flush()
        gc.freeze()  # Skips the final garbage collection at exit.


def _format_bug_report(error: Exception) -> str:
    """Describe where `error` was raised, omitting its message, which may contain patient text."""
    import traceback

    frames = traceback.extract_tb(error.__traceback__)[-4:]
    call_path = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    return f"clinie {__version__} has a bug: {type(error).__name__} at {call_path}. Please report this line."


def _exit_with_error(message: str, status: int) -> NoReturn:
    from clinie.cli.output import to_single_line

    print(to_single_line(message), file=sys.stderr)
    sys.exit(status)
