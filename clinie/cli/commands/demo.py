import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from clinie.cli.app import app, register_command
from clinie.cli.options import global_options
from clinie.cli.output import print_message
from clinie.common.errors import InputError

_STEPS = (
    ["ocr"],
    ["clean"],
    ["query", "sedation"],
    ["labels", "import", "labels.csv"],
    ["train"],
    ["predict", "--label", "risperidone"],
)
_MARKER_FILE = "README.md"


@register_command("demo", "clinie demo", "clinie demo sample-study")
def run_demo(
    directory: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to make it.")] = Path("clinie-demo"),
) -> None:
    """Run a fictional sample study, from scans to answers."""
    from contextlib import chdir

    from clinie.common.resources import SAMPLE_DOCS_DIRECTORY
    from clinie.pipeline.initialization import create_project

    is_demo = (directory / _MARKER_FILE).is_file() and (directory / _MARKER_FILE).read_bytes() == (
        SAMPLE_DOCS_DIRECTORY / _MARKER_FILE
    ).read_bytes()
    if not is_demo:
        if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
            raise InputError(f"{directory} exists and is not an empty directory. Choose a new one: clinie demo DIR.")
        project = create_project(directory)
        shutil.copytree(SAMPLE_DOCS_DIRECTORY / "documents", project.documents_directory, dirs_exist_ok=True)
        for name in "labels.csv", _MARKER_FILE:
            shutil.copyfile(SAMPLE_DOCS_DIRECTORY / name, directory / name)
    print_message(f"The sample study is in {directory}. Its twelve patients are fictional.")
    with chdir(directory):
        for step in _STEPS:
            sys.stdout.flush()
            print_message(f"\n$ clinie {shlex.join(step)}")
            global_options["project"] = None
            app(step, "clinie", standalone_mode=False)
    sys.stdout.flush()
    print_message(f'\nNow try your own: cd {shlex.quote(str(directory))} && clinie query "weight gain"')
