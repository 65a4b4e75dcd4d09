"""Interrupt commands mid-run, and check that the next run gives the same result as an uninterrupted one.

The tests sample a few interruption points. For more: python tests/faults.py ROUNDS
"""

import http.client
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import closing, contextmanager, suppress
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace
from review_client import start_review_server
from studies import Study
from synthetic_notes import FILLER_SENTENCES, build_label_rows, generate_notes

from clinie.common.resources import SAMPLE_DOCS_DIRECTORY
from clinie.search.index import open_index
from clinie.storage.page_store import PageStore
from clinie.storage.project import Project
from clinie.storage.review_store import ReviewStore

STEPS = {
    "ocr": ("ocr", "--jobs", "1"),
    "clean": ("clean", "--jobs", "1"),
    "labels": ("labels", "import", "../labels.csv"),
    "train": ("train",),
}
KILL, CTRL_C = "kill", "Ctrl-C"


class InterruptionResult(NamedTuple):
    saved_count: int
    """Number of pages read, records cleaned or decisions acknowledged before the interruption."""
    repeated_count: int
    """How many of those the next run repeated."""


class FaultInjector:
    def __init__(self, directory):
        """Run all steps once, saving a copy of the project before each step and a snapshot after it."""
        self.directory, self.durations, self.snapshots, self.work_counts = directory, {}, {}, {}
        self.baseline = study = Study.create(directory / "whole")
        notes, targets = generate_notes(40)
        study.write_table("labels.csv", build_label_rows(targets, list(notes)[:30]))
        # Long enough to be cleaned in three batches.
        notes |= {f"L{n}": "\n".join(random.Random(n).choices(FILLER_SENTENCES, k=3000)) for n in range(7)}
        for record_id, text in notes.items():
            (study.root / "documents" / f"{record_id}.txt").write_text(text)
        shutil.copytree(SAMPLE_DOCS_DIRECTORY / "documents/P-001", study.root / "documents/P-001")
        for step in STEPS:
            shutil.copytree(study.root, directory / f"before-{step}")
            with start_step(study, step) as process:
                start, stderr = time.monotonic(), process.stderr.readline()
                self.durations[step] = time.monotonic() - start
            assert process.returncode == 0, stderr
            self.snapshots[step], self.work_counts[step] = _take_snapshot(study), _parse_work_count(stderr)
        self.expected_predictions = study.rows("predict", "--all")

    def copy_study(self, step=None):
        """Return a copy of the project as it was before `step`, or after all steps if `step` is None."""
        shutil.rmtree(self.directory / "trial", ignore_errors=True)
        source = self.directory / f"before-{step}" if step else self.baseline.root
        return Study(shutil.copytree(source, self.directory / "trial"))

    def interrupt_step(self, step, fraction, interruption):
        """Interrupt `step` after `fraction` of its duration, or earlier if the command would have exited by then."""
        study = self.copy_study(step)
        with start_step(study, step) as process:
            time.sleep(fraction * self.durations[step])
            _send_signal(process, interruption)
            stderr = process.communicate(timeout=60)[1]
        assert "has a bug" not in stderr and "Traceback" not in stderr, stderr
        if process.returncode == 0 or stderr.strip():
            assert fraction > 0.001, stderr
            return self.interrupt_step(step, fraction / 2, interruption)
        saved_count = _count_saved(study, step)
        rerun_count = _parse_work_count(study.run(*STEPS[step]).stderr)
        assert _take_snapshot(study) == self.snapshots[step]
        assert not list(study.root.rglob("*.unfinished"))
        return InterruptionResult(saved_count, saved_count + rerun_count - self.work_counts[step])

    def run_remaining_steps(self, step):
        """Run `step` and all later steps on the latest copy, and return its predictions."""
        study, steps = Study(self.directory / "trial"), list(STEPS)
        for remaining_step in steps[steps.index(step) :]:
            study.run(*STEPS[remaining_step])
        return study.rows("predict", "--all")

    def interrupt_review(self, fraction, interruption):
        study, acknowledged = self.copy_study(), []
        with start_review_server(study.root) as client:
            view = client.post_action("search", text="sedation")
            timer = threading.Timer(0.3 * fraction, client.process.send_signal, [_SIGNALS[interruption]])
            timer.start()
            with suppress(OSError, http.client.HTTPException):
                for reply in cycle(["yes", "no", "unsure"]):
                    study_code = view["item"]["code"]
                    view = client.post_action(
                        "decide", view, reply=reply, queue="mine" if len(acknowledged) > 30 else "ranked"
                    )
                    acknowledged.append((study_code, reply))
            stderr = client.process.communicate(timeout=30)[1]
            assert "Traceback" not in stderr, stderr
        with start_review_server(study.root) as client:
            view = client.post_action("search", text="sedation")
            assert view["sizes"]["mine"] >= len(dict(acknowledged))
            client.post_action("decide", view, reply="yes")
        *saved_events, _ = [
            (event.study_code, event.action) for event in ReviewStore(Project(study.root)).events.read()
        ]
        # The in-flight decision may also have been saved.
        assert acknowledged in (saved_events, saved_events[:-1])
        return InterruptionResult(len(acknowledged), 0)


_SIGNALS = {KILL: getattr(signal, "SIGKILL", None), CTRL_C: signal.SIGINT}


@contextmanager
def start_step(study, step):
    """Start the command for `step`, and yield its process once it holds the project's write lock."""
    (lock := study.root / ".lock").unlink(missing_ok=True)
    command = [sys.executable, "-m", "clinie", *STEPS[step]]
    with subprocess.Popen(command, cwd=study.root, stderr=subprocess.PIPE, text=True, process_group=0) as process:
        while not lock.exists() and process.poll() is None:
            time.sleep(0.002)
        try:
            yield process
            process.wait(300)
        finally:
            process.kill()


def _send_signal(process, interruption):
    """Signal the process group for Ctrl-C, as a terminal does. A kill skips the workers, which must exit unaided."""
    (os.killpg if interruption == CTRL_C else os.kill)(process.pid, _SIGNALS[interruption])


def _parse_work_count(message):
    return int(match[1]) if (match := re.search(r"(?:read|Cleaned) (\d+)", message)) else 0


def _count_saved(study, step):
    if step == "ocr":
        return sum(page.kind != "failed" for pages in _take_snapshot(study)["read"].values() for page in pages)
    return len(list((study.root / "clean").glob("*.jsonl"))) if step == "clean" else 0


def _take_snapshot(study):
    """Return all step outputs. Only reading generates random study codes, so the rest is byte-identical."""
    with closing(Project(study.root)) as project, closing(open_index(project)) as index:
        store = PageStore(project)
        pages_by_record = {
            record.record_id: sorted(
                (replace(page, document="") for page in store.get_pages(record.study_code)),
                key=lambda p: (p.name, p.page),
            )
            for record in store.get_records()
        }
        directories = project.clean_directory, project.labels_directory, project.models_directory
        files = (path for directory in directories for path in directory.rglob("*") if path.is_file())
        return {
            "read": pages_by_record,
            "files": {path.relative_to(study.root): path.read_bytes() for path in files},
            "index": sorted(index.execute("SELECT code, digest FROM records")),
            "sentences": index.execute("SELECT count(*) FROM sentences").fetchone(),
        }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        injector, rng, interruptions = FaultInjector(Path(temporary_directory)), random.Random(0), defaultdict(list)
        for round_index, step in zip(range(int(sys.argv[1])), cycle([*STEPS, "review"])):
            fraction, interruption = rng.random(), rng.choice([KILL, KILL, CTRL_C])
            interruptions[step, interruption].append(
                injector.interrupt_step(step, fraction, interruption)
                if step in STEPS
                else injector.interrupt_review(fraction, interruption)
            )
            if step in STEPS and round_index % 11 == 0:
                assert injector.run_remaining_steps(step) == injector.expected_predictions
        print("command, stopped by, stops, those after some work was saved, work saved, work redone, most redone")
        for (step, interruption), results in sorted(interruptions.items()):
            saved_counts, repeated_counts = zip(*results, strict=True)
            print(
                step,
                interruption,
                len(results),
                sum(map(bool, saved_counts)),
                sum(saved_counts),
                sum(repeated_counts),
                max(repeated_counts),
                sep=", ",
            )
