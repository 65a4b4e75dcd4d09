import pytest


@pytest.fixture
def trained_study(study):
    study.load({"MRN-4471": "Patient: Quorvath Zimbleton. Has a tremor.", "MRN-4472": "Feels well."})
    study.run("labels", "import", study.write_table("labels.csv", [("id", "tremor"), ("MRN-4471", 1), ("MRN-4472", 0)]))
    study.run("train")
    return study


def test_verify_passes_valid_project_and_detects_leaked_name(trained_study):
    assert trained_study.rows("verify") == []
    (trained_study.root / "reports/notes.txt").write_text("Fine.\nAsk ZIMBLETON about it.")
    (row,) = trained_study.rows("verify", status=1)
    assert (row["problem"], row["file"], row["line"]) == ("identifier", "reports/notes.txt", 2)


@pytest.mark.parametrize(
    "pattern", ["clean/*.jsonl", "labels/labels.json", "models/runs/*/model.json", "private/*.sqlite"]
)
def test_verify_detects_truncated_file(trained_study, pattern):
    path = next(trained_study.root.glob(pattern))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    (row,) = trained_study.rows("verify", status=1)
    assert row["problem"] == "damaged"
    assert pattern.startswith(row["file"].partition("/")[0])
