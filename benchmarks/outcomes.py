"""Benchmark `clinie outcome`. Each subcommand prints its own metrics.

usage: python benchmarks/outcomes.py real DATA_DIR              psytar's most frequent events, with synthetic dates
       python benchmarks/outcomes.py search PROJECT OUTCOMES    the published search against a plain pipeline
       python benchmarks/outcomes.py siamese PROJECT OUTCOMES ENCODER

docs/benchmarks/outcomes.md describes the data.
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from cli_driver import BenchmarkStudy, read_csv, write_csv

from clinie.common.executors import count_available_cores
from clinie.languages.stop_words import load_stop_words
from clinie.learning.corpus import Corpus
from clinie.outcomes.cohort import build_cohort
from clinie.outcomes.evaluation import HorizonDataset
from clinie.outcomes.models import INNER_FOLD_COUNT, OutcomeTrainingConfig, assign_stratified_folds
from clinie.outcomes.notes import PatientNotes
from clinie.outcomes.outcome_table import read_outcomes
from clinie.outcomes.random_search import sample_candidates
from clinie.outcomes.summarization import get_window_sentences
from clinie.search.session import open_search_session
from clinie.storage.project import Project
from clinie.storage.record_id_map import RecordIdMap

BASELINE_CANDIDATE_COUNT = 8
SIAMESE_PAIR_COUNT = 96


def evaluate_psytar(data_directory, *options):
    directory = Path(data_directory).resolve() / "psytar"
    labels = [row for split in ("train", "test") for row in read_csv(directory / f"{split}_labels.csv")]
    notes, events = read_csv(directory / "notes.csv"), [row for row in labels if row["category"] == "event"]
    with tempfile.TemporaryDirectory() as temporary_directory:
        study = BenchmarkStudy(Path(temporary_directory, "study"), "en")
        dated_rows = [("record_id", "date", "text"), *((row["record_id"], "2020-01-01", row["text"]) for row in notes)]
        study.run("import", write_csv(Path(temporary_directory, "notes.csv"), dated_rows))
        study.run("clean")
        for event, _ in Counter(row["label"] for row in events).most_common(5):
            cases = {row["record_id"] for row in events if row["label"] == event}
            rows = [(row["record_id"], *((1, "2020-01-08") if row["record_id"] in cases else (0, ""))) for row in notes]
            table = write_csv(Path(temporary_directory, "outcomes.csv"), [("record_id", "outcome", "date"), *rows])
            results = study.get_rows("outcome", "evaluate", table, "--horizon", 3, "--history", "all", *options)
            print(event, results[0]["prevalence"], *(f"{row['model']} {row['pr_auc']}" for row in results), flush=True)


def build_zero_horizon(project, searcher, path):
    corpus = Corpus(project, searcher)
    by_code = {outcome.study_code: outcome for outcome in read_outcomes(Path(path), RecordIdMap(project), (), None)}
    notes = PatientNotes(corpus, corpus.sort_study_codes(by_code))
    return HorizonDataset(
        notes,
        build_cohort(notes, [by_code[study_code] for study_code in notes.study_codes], Path(path)),
        0,
        include_same_day=False,
    )


def time_random_search(root, path):
    """Time the random search. The baseline pipeline runs a few of the same candidates, extrapolated to 100."""
    from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
    from sklearn.feature_selection import SelectKBest, chi2
    from sklearn.model_selection import PredefinedSplit, cross_val_score
    from sklearn.pipeline import make_pipeline

    with open_search_session(project := Project(Path(root))) as searcher:
        start = time.monotonic()
        horizon = build_zero_horizon(project, searcher, path)
        horizon.fit("month", OutcomeTrainingConfig("lr"), rows := np.arange(len(horizon.targets)))
        clinie_seconds = time.monotonic() - start
        texts = [
            " ".join(sentence.text for sentence in get_window_sentences(horizon.get_window(30), row)) for row in rows
        ]
    folds, start = PredefinedSplit(assign_stratified_folds(horizon.targets, INNER_FOLD_COUNT, 0)), time.monotonic()
    for candidate in sample_candidates("lr", BASELINE_CANDIDATE_COUNT, 0):
        vectorizer_class = CountVectorizer if candidate.weighting == "counts" else TfidfVectorizer
        vectorizer = vectorizer_class(token_pattern=r"[^\W\d_]{3,}", stop_words=list(load_stop_words(project.language)))
        pipeline = make_pipeline(vectorizer, SelectKBest(chi2, k=candidate.term_count), candidate.create_estimator())
        cross_val_score(
            pipeline, texts, horizon.targets, cv=folds, scoring="average_precision", n_jobs=count_available_cores()
        )
    baseline_seconds = (time.monotonic() - start) * 100 / BASELINE_CANDIDATE_COUNT
    print(
        f"100 candidates: clinie {clinie_seconds:.0f} s, plain {baseline_seconds:.0f} s projected, "
        f"{baseline_seconds / clinie_seconds:.1f} times as long"
    )


def time_siamese_training(root, path, name):
    """Time a few batches of full-length texts, extrapolated to the default four epochs with validation."""
    from clinie.outcomes.encoder import OutcomeEncoder
    from clinie.outcomes.fine_tuning import fine_tune_encoder
    from clinie.outcomes.summarization import summarize_sentences

    encoder, config = OutcomeEncoder(name), OutcomeTrainingConfig()
    with (
        open_search_session(project := Project(Path(root))) as searcher,
        tempfile.TemporaryDirectory() as temporary_directory,
    ):
        horizon = build_zero_horizon(project, searcher, path)
        rows = np.r_[np.flatnonzero(horizon.targets)[:20], np.flatnonzero(~horizon.targets)[:20]]
        summaries = (
            summarize_sentences(
                get_window_sentences(horizon.get_window(None), row), encoder.token_budget, encoder.count_tokens
            )
            for row in rows
        )
        texts, start = [" ".join(summary.values()) for summary in summaries], time.monotonic()
        fine_tune_encoder(
            encoder,
            "siamese",
            texts,
            horizon.targets[rows],
            np.arange(40) % 2 == 0,
            1,
            SIAMESE_PAIR_COUNT,
            0,
            Path(temporary_directory),
        )
    seconds, mean_token_count = time.monotonic() - start, np.mean(list(map(encoder.count_tokens, texts)))
    projected_seconds = seconds * config.epochs * config.pairs / SIAMESE_PAIR_COUNT
    print(
        f"{SIAMESE_PAIR_COUNT} pairs of {mean_token_count:.0f} tokens: {seconds:.0f} s; in all "
        f"{projected_seconds / 60:.0f} minutes projected"
    )


if __name__ == "__main__":
    {"real": evaluate_psytar, "search": time_random_search, "siamese": time_siamese_training}[sys.argv[1]](
        *sys.argv[2:]
    )
