"""Run the manual's commands verbatim."""

import csv
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest
from command_tree import COMMANDS, get_flags

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "lexicons/README.md", *sorted((ROOT / "docs").rglob("*.md"))]


needs_shell = pytest.mark.skipif(not shutil.which("sh"), reason="needs a POSIX shell")


def find_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def run_shell(script, directory):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    completed = subprocess.run(
        ["sh", "-ec", script], cwd=directory, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert completed.returncode == 0, completed.stderr
    return completed.stdout


@needs_shell
def test_first_study_tutorial_runs(tmp_path):
    (tmp_path / "sample_docs").symlink_to(ROOT / "sample_docs")
    assert "risperidone (medication): 5 of 12 records" in run_shell(
        "".join(find_code_blocks("docs/first-study.md", "sh")), tmp_path
    )


@pytest.fixture(scope="module")
def demo_directory(tmp_path_factory):
    run_shell("clinie demo > output.txt 2>&1", directory := tmp_path_factory.mktemp("manual"))
    return directory


@needs_shell
def test_readme_output_matches_demo(demo_directory):
    command, *documented = find_code_blocks("README.md", "console")[0].splitlines()
    output = (demo_directory / "output.txt").read_text("utf-8").split(f"{command}\n")[1].split("\n\n")[0].splitlines()
    assert (output[0], output[-1]) == (documented[0], documented[-1])
    assert [line.split()[:2] for line in output] == [line.split()[:2] for line in documented]


@needs_shell
def test_readme_study_commands_run(tmp_path):
    (script,) = (block for block in find_code_blocks("README.md", "sh") if block.startswith("clinie init"))
    init_command, *steps = (line for line in script.splitlines() if not line.startswith("clinie review"))
    workbook = openpyxl.Workbook()
    for row in csv.reader((ROOT / "sample_docs/labels.csv").read_text("utf-8").splitlines()):
        workbook.active.append(row)
    workbook.save(tmp_path / "labels.xlsx")
    copy_command = f"cp -r {shlex.quote(str(ROOT / 'sample_docs/documents'))} ../labels.xlsx ."
    run_shell("\n".join([init_command, copy_command, *steps]), tmp_path)
    assert "P-002,medication,risperidone" in (tmp_path / "study/answers.csv").read_text("utf-8")
    assert openpyxl.load_workbook(tmp_path / "study/results.xlsx")["Patients"].max_row == 13


@needs_shell
def test_python_example_runs(demo_directory):
    (demo_directory / "example.py").write_text(find_code_blocks("docs/python.md", "python")[0])
    output = run_shell("python example.py", demo_directory)
    assert "referral-fax.tif 1" in output
    assert output.endswith("5 took risperidone\n")


@pytest.mark.parametrize("page", [*PAGES, None], ids=lambda page: str(page.relative_to(ROOT)) if page else "--help")
def test_documented_commands_and_options_exist(page):
    if page:
        text = page.read_text("utf-8")
        snippets = [
            *re.findall(r"`([^`]+)`", re.sub(r"(?s)```.*?```", "", text)),
            *"".join(find_code_blocks(page, "sh")).splitlines(),
        ]
    else:
        snippets = [line for command in COMMANDS.values() for line in command.epilog.splitlines()]
    all_flags = {flag for command in COMMANDS.values() for flag in get_flags(command)}
    for documented in re.findall(r"(?:^|[ /])clinie ([a-z][^&>#]*)", "#".join(f" {snippet}" for snippet in snippets)):
        words = documented.split()
        name = next((name for name in (" ".join(words[:2]), words[0]) if name in COMMANDS), None)
        assert name or any(command_name.startswith(f"{documented.strip()} ") for command_name in COMMANDS), documented
        assert not name or set(re.findall(r"--[a-z-]+", documented)) <= get_flags(COMMANDS[name]), documented
    if page and "benchmarks" not in page.parts:
        assert {match[0] for snippet in snippets if (match := re.match(r"--[a-z-]+", snippet))} <= all_flags


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target_path = page.parent / target if target else page
        assert target_path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", target_path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
