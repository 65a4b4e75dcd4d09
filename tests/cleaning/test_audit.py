from contextlib import closing

import pytest

from clinie.cleaning.audit.leak_estimation import LeakEstimate, estimate_leaks
from clinie.cleaning.deid import detector
from clinie.storage.project import Project

NOTES = {
    "A": "Dr. Abara saw her on 3 May 2020. She has a naurological sign and takes 20 mg.",
    "B": "She asked about the Best team. She has Parkinson's disease and takes Zoloft.",
}


def test_residual_identifier_is_listed_with_location_until_allowed(study):
    [row] = study.load(NOTES).rows("audit")
    assert (row["word"], row["record_id"], row["page"]) == ("Best", "B", 1)
    assert "asked about the Best team" in row["context"]
    study.run("mask", "never", "Best")
    assert "clinie clean" in study.run("audit", status=2).stderr
    study.run("clean")
    assert study.rows("audit") == []


def test_corpus_statistics_per_cleaning_step(study):
    study.load({"A": "Dr. Ann Abara saw chestpain on 3 May 2020", "B": "Saw pain 2"})
    table = [list(row.values()) for row in study.rows("audit", "--only", "corpus")]
    assert table == [
        ["raw", 12, 6, 3, 9, 12],
        ["spelled", 13, 6, 3, 10, 12],
        ["de-identified", 10, 5, 3, 7, 9],
        ["clean", 10, 5, 3, 7, 7],
    ]


@pytest.mark.parametrize("fixture_name", ["study", "dutch_study"])
def test_leak_estimate_is_low_and_leaves_project_unchanged(fixture_name, request):
    study = request.getfixturevalue(fixture_name).load(NOTES)
    before = study.rows("show")
    total = study.rows("audit", "--only", "leaks", "--plant", 300)[-1]
    assert (total["kind"], total["planted"]) == ("all", 300)
    assert total["low"] <= total["rate"] <= total["high"] < 0.1
    assert study.rows("show") == before


def test_leak_estimate_detects_missing_recognizer(study, monkeypatch):
    study.load(NOTES)
    monkeypatch.setattr(
        detector,
        "_RECOGNIZERS",
        [recognizer for recognizer in detector._RECOGNIZERS if recognizer is not detector.find_numbers],
    )
    with closing(Project(study.root)) as project:
        rows = {row.kind: row for row in estimate_leaks(project, 200, 0)}
    assert rows["date"].leaked == rows["date"].planted > 10
    assert rows["name"].leaked < rows["name"].planted / 5


def test_leak_estimate_uses_wilson_interval():
    assert LeakEstimate("all", 100, 5).compute_interval() == pytest.approx((0.0215, 0.1118), abs=1e-4)


def test_audit_on_empty_project_suggests_import(study):
    assert "clinie import" in study.run("audit", status=2).stderr
