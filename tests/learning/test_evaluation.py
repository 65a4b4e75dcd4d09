import random
import re

import numpy as np
import pytest
from sklearn.metrics import average_precision_score
from studies import Study
from synthetic_notes import build_label_rows, generate_notes

from clinie.learning.evaluation.metrics import compute_metrics

NOTES, TARGETS = generate_notes(120, seed=1)
RECORD_IDS = list(NOTES)


@pytest.fixture(scope="module")
def loaded_study(tmp_path_factory):
    return Study.create(tmp_path_factory.mktemp("evaluation") / "study").load(NOTES)


def evaluate_labels(study, labels, *options):
    study.run("labels", "import", study.write_table("labels.csv", labels), "--replace")
    return {(row["model"], row["category"], row["label"]): row for row in study.rows("evaluate", *options)}


def test_cross_validation_beats_exact_match_and_writes_report(loaded_study):
    labels = [*build_label_rows(TARGETS, RECORD_IDS), (RECORD_IDS[0], "event", "<script>$x$</script>")]
    rows = evaluate_labels(loaded_study, labels, "--folds", "3", "--by-label")
    assert rows["default", "all", ""]["f1"] > 0.97
    assert rows["exact match", "all", ""]["f1"] < 0.8
    assert rows["exact match", "event", "code purple"]["ppv"] is None
    assert sum(rows["default", "all", ""][cell] for cell in ("tp", "fp", "fn", "tn")) == 6 * len(RECORD_IDS)
    page = (loaded_study.root / "reports/evaluation.html").read_text("utf-8")
    assert page.count("<img") == 7
    assert "&lt;script&gt;" in page
    assert not re.search(r"<script|https?:|>R\d{3}<", page)
    assert not (loaded_study.root / "models/index.json").exists()


def test_shuffled_labels_score_at_chance_level(loaded_study):
    shuffled = dict(zip(random.Random(0).sample(RECORD_IDS, len(RECORD_IDS)), TARGETS.values(), strict=True))
    row = evaluate_labels(loaded_study, build_label_rows(shuffled, RECORD_IDS), "--folds", "3")["default", "all", ""]
    assert row["pr_auc"] == pytest.approx(row["positives"] / (5 * len(RECORD_IDS)), abs=0.06)


def test_evaluate_with_test_sheet_and_external_answers(loaded_study):
    sheet = loaded_study.write_table("test.csv", build_label_rows(TARGETS, RECORD_IDS[90:]))
    with_tremor = [record_id for record_id in RECORD_IDS[90:] if ("event", "tremor") in TARGETS[record_id]]
    external_answers = loaded_study.write_table(
        "theirs.csv", [("id", "label"), *((record_id, "Tremors") for record_id in with_tremor), (RECORD_IDS[0], "gout")]
    )
    rows = evaluate_labels(
        loaded_study, build_label_rows(TARGETS, RECORD_IDS), "--test", sheet, "--answers", external_answers
    )
    default_row, external_row = rows["default", "all", ""], rows["theirs", "all", ""]
    assert default_row["positives"] == sum(len(TARGETS[record_id]) for record_id in RECORD_IDS[90:])
    assert (external_row["tp"], external_row["fp"]) == (len(with_tremor), 0)


def test_published_protocol_holds_out_17_records_with_a_positive(loaded_study):
    labels = [*build_label_rows(TARGETS, RECORD_IDS), (RECORD_IDS[7], "event", "hiccups")]
    rows = evaluate_labels(loaded_study, labels, "--published-protocol", "--by-label")
    for row in (row for row in rows.values() if row["label"]):
        assert row["tp"] + row["fp"] + row["fn"] + row["tn"] == 17
        assert row["positives"] >= 1


def test_metrics_match_worked_example_and_scikit_learn():
    targets = np.array([[1, 1, 1, 0, 0, 0, 0, 1]], bool)
    probabilities = np.array([[0.9, 0.6, 0.2, 0.6, 0.1, 0.1, 0.0, 0.0]])
    test_mask = np.array([[1, 1, 1, 1, 1, 1, 1, 0]], bool)
    metrics = compute_metrics(targets, probabilities > 0.5, probabilities, test_mask)
    assert metrics[:4] == (2, 1, 1, 3)
    assert [estimate.value for estimate in metrics[4:8]] == pytest.approx([2 / 3, 2 / 3, 2 / 3, 5 / 7])
    assert metrics.pr_auc.value == pytest.approx(average_precision_score(targets[test_mask], probabilities[test_mask]))


def test_recall_interval_has_coverage_and_is_wide_for_one_positive():
    rng, all_positive = np.random.default_rng(0), np.ones((1, 40), bool)
    intervals = [
        compute_metrics(all_positive, predicted, predicted * 1.0, all_positive).recall
        for predicted in rng.random((300, 1, 40)) < 0.8
    ]
    assert np.mean([low <= 0.8 <= high for _, low, high in intervals]) > 0.9
    single_positive = all_positive[:, :1]
    assert compute_metrics(single_positive, single_positive, single_positive * 1.0, single_positive).recall.low < 0.25
