"""Run the `clinie` executable on the PATH, for the benchmarks."""

import csv
import subprocess
import sys
import time
from pathlib import Path

csv.field_size_limit(2**31 - 1)


def read_csv(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def write_csv(path, rows):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


class BenchmarkStudy:
    def __init__(self, root, language=None):
        """Open the project at `root`, or create it if `language` is given."""
        self.root = Path(root)
        if language:
            subprocess.run(["clinie", "init", self.root, "--language", language], check=True, capture_output=True)

    def run(self, *args):
        """Run a command and return its stdout and wall time in seconds."""
        start = time.monotonic()
        completed = subprocess.run(["clinie", *map(str, args)], cwd=self.root, capture_output=True, encoding="utf-8")
        if completed.returncode:
            sys.exit(completed.stderr)
        return completed.stdout, time.monotonic() - start

    def get_rows(self, *args):
        return list(csv.DictReader(self.run(*args, "--format", "csv")[0].splitlines(keepends=True)))
