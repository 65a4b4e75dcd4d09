import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing
from itertools import groupby
from pathlib import Path

import pytest
from faults import CTRL_C, KILL, STEPS, FaultInjector, start_step

from clinie.cleaning.mask_lists import add_terms
from clinie.search.session import open_search_session
from clinie.storage.project import Project
from clinie.terminology.terms import resolve_term

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and limits")


@pytest.fixture(scope="module")
def injector(tmp_path_factory):
    return FaultInjector(tmp_path_factory.mktemp("faults"))


@pytest.mark.parametrize(
    ("step", "interruption"), [("ocr", CTRL_C), ("clean", KILL), ("labels", KILL), ("train", KILL)]
)
def test_interrupted_command_resumes_with_bounded_rework(injector, step, interruption):
    assert (
        injector.interrupt_step(step, random.Random(step).uniform(0.5, 0.9), interruption).repeated_count
        < injector.work_counts["clean"]
    )
    assert injector.run_remaining_steps(step) == injector.expected_predictions


@pytest.mark.parametrize("interruption", [KILL, CTRL_C])
def test_interrupted_review_keeps_acknowledged_decisions(injector, interruption):
    injector.interrupt_review(0.9, interruption)


@pytest.mark.parametrize("step", ["clean", "train"])
def test_full_disk_prints_one_line_error_and_is_recoverable(injector, step):
    import resource

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    command = [sys.executable, "-m", "clinie", *STEPS[step]]
    completed = subprocess.run(
        command, cwd=injector.copy_study(step).root, preexec_fn=limit_file_size, capture_output=True, text=True
    )
    assert (completed.returncode, completed.stderr.count("\n")) == (1, 1), completed.stderr
    assert "has a bug" not in completed.stderr
    assert injector.run_remaining_steps(step) == injector.expected_predictions


def _overwrite_middle(path):
    content = path.read_bytes()
    path.write_bytes(content[:4096] + random.Random(0).randbytes(len(content[4096:])))


@pytest.mark.parametrize(
    "corrupt_file", [Path.unlink, _overwrite_middle, lambda path: path.write_text("not a database")]
)
def test_moved_project_with_missing_or_corrupt_cache_gives_same_predictions(injector, corrupt_file):
    study = injector.copy_study()
    for path in (study.root / "cache").glob("*.sqlite"):
        corrupt_file(path)
    assert study.rows("predict", "--all") == injector.expected_predictions
    assert {row["state"] for row in study.rows("status")} == {"done"}


def test_clean_is_atomic_for_readers_and_locks_out_writers(injector):
    study = injector.copy_study()

    def count_positives():
        with closing(Project(study.root)) as project, open_search_session(project) as searcher:
            return len(searcher.find_mentions(resolve_term(searcher.catalog, "blood tests")))

    observed_counts, initial_count = [], count_positives()
    with closing(Project(study.root)) as project:
        add_terms(project, "always", ["blood tests"])
    with start_step(study, "clean") as process:
        process.send_signal(signal.SIGSTOP)
        second_writer = study.run("train", status=None)
        process.send_signal(signal.SIGCONT)
        while process.poll() is None:
            observed_counts.append(count_positives())
            time.sleep(0.02)
    assert (process.returncode, second_writer.returncode, second_writer.stderr.count("\n")) == (0, 1, 1)
    assert "Another clinie command" in second_writer.stderr
    assert [count for count, _ in groupby([*observed_counts, count_positives()])] == [initial_count, 0]


def test_core_commands_open_no_network_socket(tmp_path):
    """The hook is loaded by every Python process that the commands start, workers included."""
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "def log_socket_event(event, args):\n"
        "    if event in ('socket.connect', 'socket.bind', 'socket.sendto', 'socket.getaddrinfo'):\n"
        f"        open({str(tmp_path / 'sockets.txt')!r}, 'a').write(event)\n"
        "sys.addaudithook(log_socket_event)\n"
    )

    def does_open_socket(*args):
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        subprocess.run([sys.executable, *args], cwd=tmp_path, env=environment, check=True, capture_output=True)
        return (tmp_path / "sockets.txt").exists()

    assert not does_open_socket("-m", "clinie", "demo", "study")
    for command in (
        "doctor",
        "status",
        "audit",
        "verify",
        "evaluate --folds 2",
        "export --to xlsx out.xlsx",
        "forget P-003",
    ):
        assert not does_open_socket("-m", "clinie", "--project", "study", *command.split()), command
    assert does_open_socket("-c", "import socket; socket.socket().bind(('127.0.0.1', 0))")


@pytest.mark.skipif(not shutil.which("unshare"), reason="needs a read-only mount, which also applies to root")
def test_read_only_project_serves_read_commands(injector):
    def run_read_only(*args):
        script = 'mount --bind "$0" "$0" && mount -o remount,ro,bind "$0" || exit 77; cd "$0" && exec "$@"'
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, injector.baseline.root]
        completed = subprocess.run([*command, sys.executable, "-m", "clinie", *args], capture_output=True, text=True)
        if completed.returncode == 77 or completed.stderr.startswith("unshare"):
            pytest.skip("this system allows no such mount")
        return completed

    assert json.loads(run_read_only("predict", "--all", "--format", "json").stdout) == injector.expected_predictions
    assert run_read_only("status").returncode == 0
    rejected = run_read_only("clean")
    assert (rejected.returncode, rejected.stderr.count("\n")) == (1, 1)
