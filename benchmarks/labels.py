"""F1 and rare-label F1 of every model on public label sets, as Markdown tables.

usage: labels.py DATA_DIR WORK_DIR [--set NAME]... [--model NAME]... [--variant NAME]... [--jobs N]

DATA_DIR has psytar/ and cdr/, each with notes.csv, train_labels.csv and test_labels.csv; and notes/notes.csv. Each
set's supplement is the notes of the other two directories. WORK_DIR stores projects and results, for resuming.
"""

import argparse
import csv
import json
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from functools import cache
from pathlib import Path

from clinie.common.progress import ignore_progress
from clinie.labels.project_labels import load_project_labels
from clinie.learning.corpus import Corpus
from clinie.learning.evaluation.baselines import predict_exact_match
from clinie.learning.methods import DEFAULT_MODEL, ENSEMBLE_MODEL, PUBLISHED_MODELS, Plan, load_method
from clinie.search.session import open_search_session
from clinie.storage.project import Project
from clinie.storage.record_id_map import RecordIdMap

DATASETS = ("psytar", "cdr")
EXACT = "exact"
MAX_RARE_POSITIVES = 2
COMMON_VARIANTS = {
    "plain": {},
    "under": {"resample": "under"},
    "supplement": {"supplement": "random"},
    "supplement+under": {"supplement": "random", "resample": "under"},
}
LR_VARIANTS = {
    **{name: {"resample": name} for name in ("smote", "adasyn", "centroids")},
    **{name: {"supplement": name} for name in ("nearest", "templates")},
    "word2vec": {"features": ["word2vec"]},
    "grid": {"grid": True},
    **{
        f"sentence-{aggregation}": {"level": "sentence", "aggregate": aggregation}
        for aggregation in ("sum", "max", "noisy-or")
    },
    "sentence+supplement": {"level": "sentence", "supplement": "random"},
}
VARIANTS = COMMON_VARIANTS | LR_VARIANTS


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def prepare_project(data_directory, name, root):
    def run_clinie(*args):
        subprocess.run([sys.executable, "-m", "clinie", *map(str, args)], check=True)

    if not root.exists():
        run_clinie("init", root)
        run_clinie("import", data_directory / name / "notes.csv", "--project", root)
        run_clinie("clean", "--project", root)
        run_clinie("labels", "import", data_directory / name / "train_labels.csv", "--project", root)
        supplement_texts = [
            row["text"]
            for other in ("notes", *DATASETS)
            if other != name
            for row in read_csv(data_directory / other / "notes.csv")
        ]
        with (supplement_path := root / "documents" / "outside.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([text] for text in ["text", *supplement_texts])
        run_clinie("supplement", "add", supplement_path, "--project", root)


def predict_positives(corpus, model, options):
    """Return the predicted positives as (record_id, label key) pairs."""
    labels, id_map = load_project_labels(corpus.project, corpus.searcher.catalog), RecordIdMap(corpus.project)
    if model == EXACT:
        matches = predict_exact_match(corpus, [label.key for label in labels])
        return {
            (id_map.get_record_id(study_code), key)
            for key in matches
            for study_code in matches[key]
            if matches[key][study_code][0]
        }
    fitted = load_method(model).fit(corpus, labels, [], Plan(model, options=options), ignore_progress)
    unlabelled_codes = corpus.index.by_study_code.keys() - labels[0].labelled
    scores = fitted.model.score(corpus, [label.key for label in labels], unlabelled_codes, ignore_progress)
    return {
        (id_map.get_record_id(study_code), key)
        for key in scores
        for study_code, score in scores[key].items()
        if score.probability >= fitted.thresholds[key]
    }


@cache
def load_gold_labels(directory):
    train_counts = Counter(
        (row["category"], row["label"]) for row in read_csv(directory / "train_labels.csv") if row["label"]
    )
    return train_counts, {
        (row["record_id"], (row["category"], row["label"])) for row in read_csv(directory / "test_labels.csv")
    }


def compute_metrics(directory, predicted):
    """Return F1 and rare-label F1, micro-averaged over the test records and all labels seen in training."""
    train_counts, targets = load_gold_labels(directory)
    records, metrics = {record for record, _ in targets}, {}
    for metric, max_positives in ("f1", float("inf")), ("rare_f1", MAX_RARE_POSITIVES):
        actual, expected = (
            {pair for pair in pairs if pair[0] in records and 0 < train_counts[pair[1]] <= max_positives}
            for pairs in (predicted, targets)
        )
        metrics[metric] = 2 * len(actual & expected) / (len(actual) + len(expected))
    return metrics


def print_tables(results, models):
    def format_cell(*run):
        return "{f1:.2f} ({rare_f1:.2f})".format(**results[run]) if run in results else "–"

    def print_table(header, lines):
        print("", *(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *lines]), sep="\n")

    columns = [(name, variant) for name in DATASETS for variant in COMMON_VARIANTS]
    print_table(
        ["Model", *(f"{name}: {variant}" for name, variant in columns)],
        [[model, *(format_cell(name, model, variant) for name, variant in columns)] for model in models],
    )
    print_table(
        ["lr with", *DATASETS],
        [[variant, *(format_cell(name, "lr", variant) for name in DATASETS)] for variant in LR_VARIANTS],
    )


def main():
    all_models = [EXACT, DEFAULT_MODEL, *PUBLISHED_MODELS, ENSEMBLE_MODEL]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--set", action="append", choices=DATASETS)
    parser.add_argument("--model", action="append", choices=all_models)
    parser.add_argument("--variant", action="append", choices=VARIANTS)
    parser.add_argument("--jobs", type=int)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    (results_path := args.work / "results.jsonl").touch()
    results = {tuple(row["run"]): row for row in map(json.loads, results_path.read_text().splitlines())}
    for name in args.set or DATASETS:
        prepare_project(args.data, name, args.work / name)
        with closing(Project(args.work / name)) as project, open_search_session(project) as searcher:
            corpus = Corpus(project, searcher, args.jobs)
            for variant in args.variant or VARIANTS:
                for model in args.model or all_models:
                    is_applicable = (
                        variant == "plain"
                        or model == "lr"
                        or (variant in COMMON_VARIANTS and model not in (EXACT, DEFAULT_MODEL))
                    )
                    if is_applicable and (run := (name, model, variant)) not in results:
                        start = time.monotonic()
                        metrics = compute_metrics(args.data / name, predict_positives(corpus, model, VARIANTS[variant]))
                        results[run] = {"run": run, **metrics, "seconds": round(time.monotonic() - start, 1)}
                        with results_path.open("a") as file:
                            print(json.dumps(results[run]), file=file)
    print_tables(results, all_models)


if __name__ == "__main__":
    main()
