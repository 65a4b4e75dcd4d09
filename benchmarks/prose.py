"""Recall and precision of an untrained query on sentences of everyday clinical prose.

    python benchmarks/prose.py [SENTENCES.tsv] [--errors]

The default set, prose.tsv, is model-written and model-labelled, and its patients are fictional. It measures new text
only for as long as no rule or alias is fitted to it: use `--errors` on sentences of your own.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path


def run_clinie(*args: str, cwd: Path, stdin: str = "") -> str:
    command = [sys.executable, "-m", "clinie", *args]
    completed = subprocess.run(command, cwd=cwd, input=stdin, capture_output=True, encoding="utf-8", check=False)
    if completed.returncode:
        sys.exit(completed.stderr)
    return completed.stdout


def query_cases(cases: list[dict[str, str]], language: str) -> list[dict[str, str]]:
    """Return the query output row for each of `cases`; it is empty if the term was not found."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        with (directory / "notes.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("record_id", "text"), *((f"case{n}", c["text"]) for n, c in enumerate(cases))])
        run_clinie("init", "study", "--language", language, cwd=directory)
        study = directory / "study"
        run_clinie("import", "../notes.csv", cwd=study)
        run_clinie("clean", cwd=study)
        terms = "\n".join(sorted({case["term"] for case in cases}))
        rows = json.loads(run_clinie("query", "--terms-file", "-", "--all", "--format", "json", cwd=study, stdin=terms))
    rows_by_case = {(row["record_id"], row["term"]): row for row in rows}
    return [rows_by_case.get((f"case{n}", case["term"]), {}) for n, case in enumerate(cases)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sentences", nargs="?", type=Path, default=Path(__file__).with_suffix(".tsv"))
    parser.add_argument("--errors", action="store_true", help="print each wrong answer")
    args = parser.parse_args()
    with args.sentences.open(encoding="utf-8", newline="") as file:
        all_cases = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    for language in sorted({case["language"] for case in all_cases}):
        cases = [case for case in all_cases if case["language"] == language]
        actual_count = predicted_count = true_positive_count = 0
        for case, row in zip(cases, query_cases(cases, language), strict=True):
            is_positive, is_predicted = case["present"] == "1", bool(row.get("positive"))
            actual_count = actual_count + is_positive
            predicted_count = predicted_count + is_predicted
            true_positive_count = true_positive_count + (is_positive and is_predicted)
            if args.errors and is_positive != is_predicted:
                details = [row.get(column) for column in ("status", "probability", "match", "cue")] if row else ""
                print("missed" if is_positive else "false ", case["term"], "::", case["text"], details)
        print(
            f"{language}: {len(cases)} sentences, recall {true_positive_count}/{actual_count} = "
            f"{true_positive_count / max(actual_count, 1):.2f},"
            f" precision {true_positive_count}/{predicted_count} = {true_positive_count / max(predicted_count, 1):.2f}"
        )


if __name__ == "__main__":
    main()
