"""Measure each command's time and peak memory on a labelled study.

usage: python benchmarks/scale.py CHARTS_DIR WORK_DIR [STEP]...

CHARTS_DIR has notes.csv and labels.csv. It trains on two thirds of the listed records, and scores the rest. With STEPs,
only those are run, on the study that an earlier run left in WORK_DIR.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from uuid import uuid4

from cli_driver import BenchmarkStudy, read_csv, write_csv


def main(charts_directory, work_directory, *steps):
    charts_directory, work_directory = Path(charts_directory).resolve(), Path(work_directory).resolve()
    study = BenchmarkStudy(work_directory / "study", None if steps else "en")
    labels = read_csv(charts_directory / "labels.csv")
    records = sorted({row["record_id"] for row in labels})
    train_ids = set(records[: len(records) * 2 // 3])
    train_rows = [tuple(row.values()) for row in labels if row["record_id"] in train_ids]
    sheet = write_csv(work_directory / "train.csv", [tuple(labels[0]), *train_rows])
    label = next(row[2] for row in train_rows if row[2])
    commands = {
        "import": ["import", charts_directory / "notes.csv"],
        "clean": ["clean"],
        "run, nothing to do": ["run"],
        "run, one new record": ["run"],
        "query sedation": ["query", "sedation"],
        "query pain": ["query", "pain"],
        "query --after": ["query", "nausea", "--after", "sertraline"],
        "timeline": ["timeline", records[0]],
        "show": ["show", "--format", "jsonl"],
        "labels import": ["labels", "import", sheet],
        "labels check": ["labels", "check"],
        "train --label": ["train", "--label", label],
        "predict --label": ["predict", "--label", label],
        "train": ["train"],
        "predict": ["predict", "--format", "csv"],
        "status": ["status"],
        "evaluate --label": ["evaluate", "--label", label],
        "export --to csv": ["export", "--to", "csv", work_directory / "export"],
        "audit": ["audit"],
        "verify": ["verify"],
        "share": ["share", work_directory / "shared"],
    }
    for name in steps or commands:
        if name == "run, one new record":
            (study.root / f"documents/{uuid4().hex}.txt").write_text("She feels groggy on the new dose.\n" * 200)
        print(f"{name}: {time_command(commands[name], study.root, work_directory / 'output')}", flush=True)
        if name == "predict":
            print(
                f"F1 on the other records: "
                f"{compute_f1(read_csv(work_directory / 'output'), labels, train_ids, train_rows):.3f}"
            )
    print(f"on disk: {sum(path.stat().st_size for path in study.root.rglob('*')) >> 20} MB")


def time_command(args, directory, output_path):
    with output_path.open("w") as file:
        start = time.monotonic()
        process = subprocess.Popen(["clinie", *map(str, args)], cwd=directory, stdout=file, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    seconds = f"{time.monotonic() - start:.2f} s, {usage.ru_utime + usage.ru_stime:.1f} s of processor time"
    return f"{seconds}, {usage.ru_maxrss >> 10} MB in the largest process, exit {os.waitstatus_to_exitcode(status)}"


def compute_f1(predicted, labels, train_ids, train_rows):
    trained_labels = {row[1:] for row in train_rows if row[2]}
    test_ids = {row["record_id"] for row in labels} - train_ids
    actual, expected = (
        {
            (row["record_id"], key)
            for row in rows
            if row["record_id"] in test_ids and (key := (row["category"], row["label"])) in trained_labels
        }
        for rows in (predicted, labels)
    )
    return 2 * len(actual & expected) / (len(actual) + len(expected))


if __name__ == "__main__":
    main(*sys.argv[1:])
