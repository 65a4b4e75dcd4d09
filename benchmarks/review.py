"""Simulated review and simulated audits.

    python benchmarks/review.py DATA [--asreview PYTHON] [--sets psytar cdr]

Each set is a subdirectory of DATA with notes.csv, train_labels.csv and test_labels.csv. No label is imported:
clinie starts from the label's name, and learns only from the simulated decisions.
PYTHON is an interpreter that has ASReview.
"""

import argparse
import csv
import json
import math
import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from clinie.labels.label import LabelKey
from clinie.labels.recall_estimation import estimate_recall
from clinie.learning.corpus import Corpus
from clinie.learning.default.retrieval import LabelRetriever
from clinie.review.ranking import RecordTermMatrix, ReviewRanker
from clinie.search.session import open_search_session
from clinie.storage.project import Project
from clinie.storage.record_id_map import RecordIdMap

TARGET_RECALL, MIN_POSITIVES, AUDIT_COUNT = 0.95, 10, 1000


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def load_frequent_labels(directory):
    positives = defaultdict(set)
    for row in read_csv(directory / "train_labels.csv") + read_csv(directory / "test_labels.csv"):
        if row["label"]:
            positives[LabelKey(row["category"], row["label"])].add(row["record_id"])
    return {key: ids for key, ids in sorted(positives.items()) if len(ids) >= MIN_POSITIVES}


def compute_review_cost(ranker, positives):
    answers = {}
    while sum(answers.values()) < math.ceil(TARGET_RECALL * len(positives)):
        study_code = next(study_code for study_code in ranker.rank_records(answers) if study_code not in answers)
        answers[study_code] = study_code in positives
    return len(answers)


def compute_clinie_costs(directory, labels):
    with tempfile.TemporaryDirectory() as temporary_directory:
        for step in ["init", "."], ["import", (directory / "notes.csv").resolve()], ["clean"]:
            subprocess.run(
                [sys.executable, "-m", "clinie", *step], cwd=temporary_directory, check=True, capture_output=True
            )
        project = Project(Path(temporary_directory))
        with open_search_session(project) as searcher:
            get_study_code, word_matrix = RecordIdMap(project).get_study_code, RecordTermMatrix(searcher.index)
            retriever = LabelRetriever.from_corpus(Corpus(project, searcher), frozenset(searcher.index.records))
            return [
                compute_review_cost(
                    ReviewRanker(word_matrix, retriever.get_matches(key)), set(map(get_study_code, ids))
                )
                for key, ids in labels.items()
            ]


def compute_asreview_costs(python, notes, labels):
    rows = {note["record_id"]: row for row, note in enumerate(notes)}
    task = {
        "texts": [note["text"] for note in notes],
        "labels": [sorted(map(rows.get, ids)) for ids in labels.values()],
    }
    command = [python, Path(__file__).with_name("review_peer.py")]
    return json.loads(
        subprocess.run(command, input=json.dumps(task), stdout=subprocess.PIPE, text=True, check=True).stdout
    )


def simulate_audit(rng):
    """Review the requested number of records until the target recall is met; return whether the bound held."""
    found_count, pool = rng.randint(20, 300), [str(index) for index in range(rng.randint(100, 2000))]
    missed = set(rng.sample(pool, min(len(pool), round(found_count * rng.uniform(0, 0.25)))))
    answers = {f"found {index}": True for index in range(found_count)}
    while (result := estimate_recall(pool, answers, set(), TARGET_RECALL)).more:
        answers |= {study_code: study_code in missed for study_code in pool[result.read : result.read + result.more]}
    return result.recall <= result.found / (found_count + len(missed))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--asreview", metavar="PYTHON")
    parser.add_argument("--sets", nargs="*", default=["psytar", "cdr"])
    options = parser.parse_args()
    for name in options.sets:
        notes, labels = read_csv(options.data / name / "notes.csv"), load_frequent_labels(options.data / name)
        sizes = list(map(len, labels.values()))
        random_costs = [math.ceil(TARGET_RECALL * size) * (len(notes) + 1) / (size + 1) for size in sizes]
        costs = {"random": random_costs, "clinie": compute_clinie_costs(options.data / name, labels)}
        if options.asreview:
            costs["ASReview"] = compute_asreview_costs(options.asreview, notes, labels)
        print(f"{name}: {len(notes)} records, {len(labels)} labels")
        for system, system_costs in costs.items():
            halved_count = sum(
                cost <= random_cost / 2 for cost, random_cost in zip(system_costs, random_costs, strict=True)
            )
            win_count = sum(clinie_cost < cost for clinie_cost, cost in zip(costs["clinie"], system_costs, strict=True))
            print(
                f"  {system:9}{sum(system_costs) / len(system_costs):7.1f} records a label, "
                f"{sum(system_costs) / sum(random_costs):.2f} of random;",
                f"at most half of random on {halved_count} labels; clinie needs fewer on {win_count}",
                flush=True,
            )
    rng = random.Random(0)
    print(f"The bound held in {sum(simulate_audit(rng) for _ in range(AUDIT_COUNT))} of {AUDIT_COUNT} audits.")


if __name__ == "__main__":
    main()
