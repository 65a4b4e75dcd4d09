import re
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse
from studies import Study

from clinie.learning.serialization import SerializedEstimator
from clinie.outcomes.cohort import _CaseTimeline, _match_controls
from clinie.outcomes.default import StackedOutcomeModel
from clinie.outcomes.feature_selection import TermSelector
from clinie.outcomes.metrics import compute_auk
from clinie.outcomes.windows import PatientFeatureMatrix


def evaluate_outcomes(study, *options):
    rows = study.rows("outcome", "evaluate", study.outcomes_path, "--folds", "3", "--candidates", "4", *options)
    return {(row["horizon"], row["history"], row["model"], row["group"]): row for row in rows}


def is_at_chance_level(row):
    return row["pr_auc"] < row["prevalence"] + 0.12 and abs(row["auk"]) < 0.1


def test_performance_drops_with_horizon_and_report_is_written(signal_study):
    rows = evaluate_outcomes(signal_study, "--horizon", "0", "--horizon", "30", "--history", "all", "--by", "ward")
    zero_horizon_row = rows[0, "all", "default", ""]
    assert list(zero_horizon_row)[:7] == ["horizon", "history", "model", "prevalence", "pr_auc", "f1", "auk"]
    assert zero_horizon_row["pr_auc"] > 0.9
    assert zero_horizon_row["pr_auc_low"] <= zero_horizon_row["pr_auc"] <= zero_horizon_row["pr_auc_high"]
    assert is_at_chance_level(rows[30, "all", "default", ""])
    assert {key[3] for key in rows} == {"", "ward=A", "ward=B", "ward=(small groups)"}
    page = (signal_study.root / "reports/outcome.html").read_text("utf-8")
    assert "never grounds for coercion" in page
    assert "1 undated page" in page
    assert not re.search(r"Unique|20(18|19|20)-\d\d", page)


def test_outcome_day_notes_are_excluded_without_same_day(dated_study_factory):
    study = dated_study_factory(lambda _, days: "Admitted with psychosis." if days is not None and days <= 0 else "")
    rows = evaluate_outcomes(study, "--horizon", "0", "--model", "default", "--model", "lr")
    assert len(rows) == 4
    assert all(map(is_at_chance_level, rows.values()))
    same_day = evaluate_outcomes(study, "--horizon", "0", "--horizon", "1", "--history", "all", "--same-day")
    assert same_day[0, "all", "default", ""]["pr_auc"] > 0.95
    assert is_at_chance_level(same_day[1, "all", "default", ""])


@pytest.mark.parametrize("weeks_after", [0, 30])
def test_record_length_does_not_leak_outcome(dated_study_factory, weeks_after):
    study = dated_study_factory(
        lambda *_: "Has a cough.", get_week_count=lambda outcome: outcome + weeks_after if outcome else 30
    )
    rows = evaluate_outcomes(study, "--horizon", "0", "--history", "all", "--model", "default", "--model", "lr")
    assert all(map(is_at_chance_level, rows.values()))


def test_single_note_patients_are_all_matched(dated_study_factory):
    study = dated_study_factory(lambda _, days: "Has a tremor." if days else "No tremor.", get_week_count=lambda _: 1)
    (row,) = evaluate_outcomes(study, "--horizon", "30", "--history", "all").values()
    assert (row["prevalence"], row["pr_auc"]) == (0.25, 1)


def test_controls_match_case_ages_despite_short_records():
    rng = np.random.default_rng(0)
    cases = sorted((_CaseTimeline(int(age), int(age), 0) for age in rng.integers(100, 1000, 50)), reverse=True)
    max_ages = rng.integers(10, 1300, 600)
    ages = _match_controls(cases, np.zeros(600, int), max_ages)
    assert all(max_ages[control] >= age for control, age in ages.items())
    assert len(ages) > 500
    assert np.mean(list(ages.values())) == pytest.approx(np.mean([case.days_to_outcome for case in cases]), rel=0.03)


def test_default_model_beats_svm_on_negated_signal(signal_study):
    rows = evaluate_outcomes(signal_study, "--horizon", "3", "--history", "all", "--model", "default", "--model", "svm")
    assert rows[3, "all", "default", ""]["pr_auc"] > rows[3, "all", "svm", ""]["pr_auc"] + 0.04


def test_dutch_with_time_split_and_auto_history(dutch_signal_study):
    (row,) = evaluate_outcomes(dutch_signal_study, "--horizon", "0", "--history", "auto", "--split", "time").values()
    assert row["pr_auc"] > 0.8
    assert row["tp"] + row["fp"] + row["fn"] + row["tn"] == pytest.approx(0.3 * 80, abs=2)


@pytest.mark.parametrize("model", ["default", "lr", "rf"])
def test_prediction_includes_evidence_sentence(signal_study, tmp_path, model):
    study = Study(shutil.copytree(signal_study.root, tmp_path / "copy"))
    assert "outcome train" in study.run("outcome", "predict", status=2).stderr
    options = ["--horizon", "3", "--history", "month", "--model", model, "--candidates", "2"]
    study.run("outcome", "train", signal_study.outcomes_path, *options)
    notes = [
        ("new", f"2022-03-{day:02}", f"Not sleepy; has agitation. Talked of the garden {day}.") for day in (1, 8, 15)
    ]
    notes += [("new", "2022-06-01", "Later: all is well again, and the music is back.")]
    study.run("import", study.write_table("new.csv", [("record_id", "date", "text"), *notes]))
    study.run("clean")
    rows = study.rows("outcome", "predict", "--as-of", "2022-03-16")
    (row,) = (row for row in rows if row["record_id"] == "new")
    assert (row["positive"], row["cutoff"], row["date"]) == (1, "2022-03-16", "2022-03-15")
    assert row["evidence"] == "Not sleepy; has agitation."
    assert np.mean([row["positive"] for row in rows]) < 0.2


@pytest.mark.parametrize(
    ("modify_rows", "message"),
    [
        (
            lambda rows: [rows[0], ("P0", 1, "2001-01-01", "A"), *rows[2:]],
            "row 2: the outcome is before the patient's first",
        ),
        (lambda rows: [rows[0], ("P0", 1, "", "A"), *rows[2:]], "row 2: the outcome is 1, but there is no date"),
        (lambda rows: [rows[0], ("P0", 1, "03/04/2019", "A"), *rows[2:]], "row 2: dates such as"),
        (lambda rows: rows[:14], "4 cases (rows: 2, 6, 10, 14)"),
        (lambda rows: [*rows, ("Q9", 0, "", "A")], 'no record "Q9"'),
    ],
)
def test_invalid_outcome_table_error_names_rows(signal_study, modify_rows, message):
    table = signal_study.write_table("bad.csv", modify_rows(signal_study.outcomes))
    assert message in signal_study.run("outcome", "evaluate", table, status=2).stderr


def test_horizon_longer_than_records_is_rejected(signal_study):
    assert (
        "shorter --horizon"
        in signal_study.run("outcome", "train", signal_study.outcomes_path, "--horizon", "400", status=2).stderr
    )


def test_auk_matches_worked_example():
    # Ranked case, control, case, control. At each threshold, (false-positive rate, kappa) is
    # (0, 0), (0, 1/2), (1/2, 0), (1/2, 1/2), (1, 0): two triangles of 1/8 each.
    targets, weights = np.array([True, False, True, False]), np.ones(4)
    assert compute_auk(targets, np.array([0.9, 0.7, 0.4, 0.1]), weights) == pytest.approx(0.25)
    # One case above three controls: kappa is 1, 1/2, 1/5 and 0 at rates 0, 1/3, 2/3 and 1.
    assert compute_auk(np.array([True, False, False, False]), np.array([0.9, 0.7, 0.4, 0.1]), weights) == pytest.approx(
        0.4
    )
    assert compute_auk(targets, np.full(4, 0.5), weights) == 0


def test_explanation_keeps_concept_name_with_colon():
    features = PatientFeatureMatrix(sparse.csr_array([[1.0]]), ["ECG: long QT (affirmed): ever"])
    empty_features = PatientFeatureMatrix(sparse.csr_array((1, 0)), [])
    base_model = TermSelector(features.names, np.ones(1), "counts"), SerializedEstimator({"weights": np.ones(1)})
    window = SimpleNamespace(concepts=features, words=empty_features, recent_words=empty_features)
    assert list(StackedOutcomeModel([base_model] * 5, np.ones(5)).compute_attributions(window, 0).concepts) == [
        "ECG: long QT (affirmed)"
    ]
