"""Drive a project through the real command line. All patients in the tests are fictional."""

import csv
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from clinie.pipeline.initialization import create_project


def run_clinie(*args, cwd, status=0, stdin=None):
    completed = subprocess.run(
        [sys.executable, "-m", "clinie", *map(str, args)],
        cwd=cwd,
        input=stdin or "",
        capture_output=True,
        encoding="utf-8",
    )
    assert status in (None, completed.returncode), completed.stderr
    assert "Traceback" not in completed.stderr
    return completed


def write_csv(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


@dataclass
class Study:
    root: Path

    @classmethod
    def create(cls, root, language="en"):
        create_project(root, language)
        return cls(root)

    def run(self, *args, status=0, stdin=None):
        return run_clinie(*args, cwd=self.root, status=status, stdin=stdin)

    def rows(self, *args, status=0):
        return json.loads(self.run(*args, "--format", "json", status=status).stdout)

    def write_table(self, name, rows):
        """Write `rows` to the CSV file `name` in the project's parent directory, and return its path."""
        return write_csv(self.root.parent / name, rows)

    def load(self, notes):
        """Import and clean `notes`, a `{record_id: text}` mapping."""
        self.run("import", self.write_table("notes.csv", [("record_id", "text"), *notes.items()]))
        self.run("clean")
        return self

    def configure(self, table, lines):
        """Insert `lines` under the `[table]` header of clinie.toml."""
        path = self.root / "clinie.toml"
        text, heading = path.read_text("utf-8"), f"[{table}]\n"
        text = text if heading in text else f"{text}\n{heading}"
        path.write_text(text.replace(heading, f"{heading}{lines}\n"), "utf-8")
