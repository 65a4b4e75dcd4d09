import pytest
from synthetic_notes import build_label_rows, generate_notes

NOTES, TARGETS = generate_notes(40)
SENSITIVE_TEXT = "Patient: Quorvath Zimbleton. Keeps ocelots, and has vlorbish dreams about a xylophone."


def find_directories_containing(study, *substrings):
    project_files = (path for path in study.root.rglob("*") if path.is_file() and "documents" not in path.parts)
    return {
        path.relative_to(study.root).parts[0]
        for path in project_files
        if any(
            substring.lower().encode() in (path.read_bytes() + path.name.encode()).lower() for substring in substrings
        )
    }


@pytest.mark.parametrize("is_file", [True, False])
def test_forget_erases_all_traces_and_blocks_reimport(study, is_file):
    notes = NOTES | ({} if is_file else {"GONE-77": SENSITIVE_TEXT})
    (study.root / "documents/GONE-77").mkdir()
    if is_file:
        (study.root / "documents/GONE-77/zimbleton-letter.txt").write_text(SENSITIVE_TEXT)
    study.load(notes).run("run")
    labels = [
        *build_label_rows(TARGETS, NOTES),
        ("GONE-77", "event", "xylophone dreams"),
        ("GONE-77", "event", "tremor"),
    ]
    study.run("labels", "import", study.write_table("labels.csv", labels))
    study.run("train", "--recall", "0.8")
    study.run("train", "--label", "tinnitus")
    study.run("export", "--to", "csv", "reports")
    (study.root / "reports/evaluation.html").write_text(SENSITIVE_TEXT)
    (study_code,) = (path.stem for path in (study.root / "clean").iterdir() if "ocelots" in path.read_text())
    substrings = study_code, "GONE-77", "zimbleton", "ocelot", "vlorbish", "xylophone"
    assert find_directories_containing(study, *substrings) == {
        "private",
        "clean",
        "cache",
        "labels",
        "models",
        "reports",
    }

    stderr = study.run("forget", "GONE-77").stderr
    assert ("zimbleton-letter.txt" in stderr) == is_file
    assert "recall of 0.8" in stderr.lower()
    assert find_directories_containing(study, *substrings) == set()

    study.load(notes).run("run")
    study.run("forget", "GONE-77")
    assert find_directories_containing(study, *substrings) == set()
    assert {row["record_id"] for row in study.rows("predict", "--all")} == set(NOTES)
    assert {row["state"] for row in study.rows("status")} == {"done"}


def test_unknown_record_id_erases_nothing(study):
    study.load({"P-001": "Has a tremor.", "0007": "Well."})
    assert 'Did you mean "0007"' in study.run("forget", "7", status=2).stderr
    assert 'Did you mean "P-001"' in study.run("forget", "P-01", status=2).stderr
    assert len(study.rows("query", "tremor")) == 1
