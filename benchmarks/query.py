"""Benchmark `clinie query` against medspaCy: assertion accuracy, and time to first result.

usage: python benchmarks/query.py DATA_DIR [--charts DIR] [--peer PYTHON]

docs/benchmarks/querying.md describes the data and how to set up the peer.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from statistics import median

from cli_driver import BenchmarkStudy, read_csv, write_csv

from clinie.common.executors import count_available_cores

PEER_WORD_COUNT = 200_000
"""Number of words on which the peer is timed; its time is extrapolated to the full charts."""
TERM = "sedation"


def run_peer(python, jobs, language="en"):
    """Run each of `jobs`, a list of (text, term), in its own process. Return the answers and the maximum time."""
    script, pipes = Path(__file__).with_name("query_peer.py"), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    processes = [
        subprocess.Popen([python, script, language], text=True, stderr=subprocess.DEVNULL, **pipes) for _ in jobs
    ]
    for process, job in zip(processes, jobs, strict=True):
        with process.stdin:
            json.dump(job, process.stdin)
    results = [json.load(process.stdout) for process in processes]
    return [answer for result in results for answer in result["answers"]], max(result["seconds"] for result in results)


def measure_accuracy(data_directory, peer_python, temporary_directory):
    for name in "negex", "psychiatry", "dutch":
        cases = read_csv(data_directory / f"assertion/{name}.csv")
        study = BenchmarkStudy(temporary_directory / name, language := "nl" if name == "dutch" else "en")
        study.run("import", data_directory / f"assertion/{name}.csv")
        study.run("clean")
        terms = write_csv(temporary_directory / "terms.csv", [["term"], *zip(sorted({case["term"] for case in cases}))])
        predicted = {(row["record_id"], row["term"]) for row in study.get_rows("query", "--terms-file", terms)}
        answers = {"clinie": [(case["record_id"], case["term"]) in predicted for case in cases]}
        if peer_python:
            answers["medspaCy"] = run_peer(peer_python, [[(case["text"], case["term"]) for case in cases]], language)[0]
        for tool, tool_answers in answers.items():
            correct_count = sum(
                answer == (case["present"] == "1") for answer, case in zip(tool_answers, cases, strict=True)
            )
            print(f"{name}, {len(cases)} cases: {tool} {correct_count / len(cases):.3f}", flush=True)


def measure_speed(charts_directory, peer_python, temporary_directory):
    study = BenchmarkStudy(temporary_directory / "charts", "en")
    notes = [row["text"] for row in read_csv(charts_directory / "notes.csv")]
    step_seconds = {
        step[0]: study.run(*step)[1]
        for step in (["import", charts_directory / "notes.csv"], ["clean"], ["query", TERM])
    }
    print(
        f"first answer: {sum(step_seconds.values()):.1f} s",
        {step: round(seconds, 1) for step, seconds in step_seconds.items()},
    )
    for term in TERM, "pain":
        print(f"{term}: {median(study.run('query', term)[1] for _ in range(5)):.2f} s")
    names = sorted({row["label"] for row in read_csv(charts_directory / "labels.csv")} - {""})[:1000]
    terms = write_csv(temporary_directory / "terms.csv", [["term"], *zip(names)])
    print(f"{len(names)} terms: {study.run('query', '--terms-file', terms, '--format', 'csv')[1]:.1f} s", flush=True)
    if peer_python:
        word_count, core_count = sum(len(note.split()) for note in notes), count_available_cores()
        sample = notes[:: word_count // PEER_WORD_COUNT + 1]
        seconds = run_peer(
            peer_python, [[(note, TERM) for note in sample[core::core_count]] for core in range(core_count)]
        )[1]
        projected_seconds = seconds * word_count / sum(len(note.split()) for note in sample)
        print(
            f"medspaCy on {core_count} cores: {projected_seconds:.0f} s projected, "
            f"{projected_seconds / sum(step_seconds.values()):.1f} times as long"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--charts", type=Path, help="a directory with a large study's notes.csv and labels.csv")
    parser.add_argument("--peer", help="the Python of an environment that has medspaCy")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        measure_accuracy(args.data.resolve(), args.peer, Path(temporary_directory))
        if args.charts:
            measure_speed(args.charts.resolve(), args.peer, Path(temporary_directory))


if __name__ == "__main__":
    main()
