import subprocess
import sys
from pathlib import Path

import pytest
from command_tree import COMMANDS

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_example_and_manual_entry(name):
    assert COMMANDS[name].help
    assert f"clinie {name}" in COMMANDS[name].epilog
    assert f"`{name}" in (DOCS / "commands.md").read_text("utf-8")


def test_help_imports_no_heavy_modules():
    completed = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "clinie", "--help"], capture_output=True, text=True
    )
    imported_modules = {line.rpartition("|")[2].strip() for line in completed.stderr.splitlines()}
    assert "query" in completed.stdout
    assert "typer" in imported_modules
    assert imported_modules.isdisjoint({"numpy", "sklearn", "cv2", "rich", "msgspec", "PIL"})


def test_show_exits_zero_on_broken_pipe(study):
    study.load({"A": "She walks the dog every evening.\n" * 20_000})
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-m", "clinie", "show"], cwd=study.root, **pipes) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (0, b"")
