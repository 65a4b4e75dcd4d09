"""End-to-end tests on the sample study, from scans to predictions."""

import json
import shutil
import stat

import pytest
from studies import Study, run_clinie

from clinie.common.resources import SAMPLE_DOCS_DIRECTORY
from clinie.storage.project import Project


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    directory = tmp_path_factory.mktemp("demo")
    return Study(directory / "clinie-demo"), run_clinie("demo", cwd=directory)


@pytest.fixture
def sample_study(demo, tmp_path):
    return Study(shutil.copytree(demo[0].root, tmp_path / "moved"))


def test_demo_returns_expected_records(demo):
    study, completed = demo
    assert "consult.pdf p. 2" in completed.stdout
    assert sorted(row["record_id"] for row in study.rows("query", "sedation")) == ["P-001", "P-002", "P-004", "P-011"]
    rows = study.rows("predict", "--label", "risperidone")
    assert sorted(row["record_id"] for row in rows) == ["P-001", "P-002", "P-005", "P-007", "P-010"]
    assert all(row["evidence"] and row["document"] and row["page"] for row in rows)


def test_sample_docs_are_under_5_mb():
    assert sum(path.stat().st_size for path in SAMPLE_DOCS_DIRECTORY.rglob("*")) < 5_000_000


def test_ids_and_file_names_stay_in_private_directory(demo):
    root = demo[0].root
    assert stat.S_IMODE((root / "private").stat().st_mode) == 0o700
    for directory in "clean", "labels", "models", "cache":
        for path in filter(lambda path: path.is_file(), (root / directory).rglob("*")):
            assert not any(
                identifier in path.read_bytes() + path.name.encode() for identifier in (b"P-00", b"consult.pdf")
            )


def test_moved_project_is_up_to_date(sample_study):
    stderr = sample_study.run("run").stderr
    assert "nothing new to read" in stderr
    assert "nothing new to clean" in stderr
    assert "Trained" not in stderr
    assert {row["state"] for row in sample_study.rows("status")} == {"done"}


def test_removed_record_is_dropped_from_every_stage(sample_study):
    shutil.rmtree(sample_study.root / "documents/P-002")
    assert "2 files gone" in sample_study.run("status").stdout
    sample_study.run("run")
    assert len(list((sample_study.root / "clean").iterdir())) == 11
    for command in ["query", "sedation", "--all"], ["predict", "--all"], ["show"], ["show", "--stage", "ocr"]:
        assert "P-002" not in {row["record_id"] for row in sample_study.rows(*command)}


def test_unreadable_file_is_reported_without_blocking_run(sample_study):
    (sample_study.root / "documents/P-003/letter.pdf").write_bytes(b"%PDF-1.7 cut short")
    (sample_study.root / "documents/P-003/call.txt").write_text("Phoned: very drowsy since Monday.")
    stderr = sample_study.run("run", status=3).stderr
    assert "Cleaned 1 record" in stderr
    completed = sample_study.run("query", "sedation")
    assert "4 of 12 records" in completed.stdout  # The sheet still says no for P-003.
    assert "overrule the text in 1 record" in completed.stderr
    assert "5 of 12 records" in sample_study.run("query", "sedation", "--source", "text").stdout
    assert "1 page of P-003 could not be read" in completed.stderr
    assert "1 page of P-003" in sample_study.run("predict").stderr
    assert [row["document"] for row in sample_study.rows("status") if row["state"] == "failed"] == ["letter.pdf"]


def test_query_fails_while_pages_await_cleaning(sample_study):
    (sample_study.root / "documents/P-003/call.txt").write_text("Phoned: very drowsy since Monday.")
    sample_study.run("ocr")
    assert "Run `clinie clean` first" in sample_study.run("query", "sedation", status=2).stderr


def test_write_lock_blocks_writers_but_not_readers(sample_study):
    with Project(sample_study.root).lock_for_writing():
        assert "Another clinie command" in sample_study.run("train", status=1).stderr
        assert len(sample_study.rows("query", "sedation")) == 4


def test_newer_format_is_rejected(sample_study):
    settings = sample_study.root / "clinie.toml"
    settings.write_text(settings.read_text().replace("format = 1", "format = 2"))
    assert "Upgrade clinie" in sample_study.run("run", status=2).stderr


def test_demo_rejects_nonempty_directory(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    run_clinie("demo", tmp_path, cwd=tmp_path, status=2)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


@pytest.mark.parametrize(
    ("command", "prerequisite"),
    [
        ("clean", "ocr"),
        ("show", "ocr"),
        ("query x", "ocr"),
        ("train", "ocr"),
        ("predict", "ocr"),
        ("labels list", "labels"),
    ],
)
def test_premature_command_names_prerequisite(study, command, prerequisite):
    completed = study.run(*command.split(), status=2)
    assert f"Run `clinie {prerequisite}" in completed.stderr
    assert completed.stderr.count("\n") == 1


def test_each_step_suggests_next_command(study, tmp_path):
    assert "clinie init" in run_clinie("status", cwd=tmp_path, status=2).stderr
    assert "copy the charts" in study.run("status").stdout
    study.load({"A": "Has a tremor."})
    assert "clinie labels import" in study.run("train", status=2).stderr
    assert "clinie train" in study.run("predict", status=2).stderr
    assert "1 record" in run_clinie("--project", study.root, "status", cwd=tmp_path).stdout
    assert "1 record" in run_clinie("status", cwd=study.root / "clean").stdout


REQUIRED_CHECKS = {
    "clinie",
    "SQLite",
    "workers",
    "lexicons",
    "scikit-learn",
    "tesseract (en)",
    "tesseract (nl)",
    "rapidocr",
}


def test_doctor_passes_every_required_check(study):
    states = {row["check"]: row["state"] for row in study.rows("doctor")}
    assert {check: states.get(check) for check in REQUIRED_CHECKS} == dict.fromkeys(REQUIRED_CHECKS, "ok")


def test_doctor_exits_1_and_names_broken_checks(study):
    # `python -m` puts the working directory first on `sys.path`, so these modules shadow the installed packages.
    for module in "sklearn", "onnxruntime":
        (study.root / f"{module}.py").write_text(f"raise ImportError('{module} is damaged')")
    completed = study.run("doctor", "--format", "json", status=1)
    assert {row["check"]: row["detail"] for row in json.loads(completed.stdout) if row["state"] == "BROKEN"} == {
        "scikit-learn": "sklearn is damaged",
        **dict.fromkeys(("tesseract (en)", "tesseract (nl)", "rapidocr"), "onnxruntime is damaged"),
    }
    assert "Broken: scikit-learn, tesseract (en), tesseract (nl), rapidocr." in completed.stderr


def test_unknown_settings_table_is_rejected(study):
    study.configure("cleanning", 'spelling = "off"')
    assert 'Did you mean "cleaning"?' in study.run("status", status=2).stderr


def test_unread_file_does_not_yield_false_negative(study):
    (directory := study.root / "documents/A").mkdir()
    (directory / "first.txt").write_text("She walks the dog every evening.")
    study.run("run")
    (study.root / "documents/B.txt").write_text("Has gout.")
    assert "Not yet in these answers: 1 new file" in study.run("query", "gout").stderr
    (directory / "second.txt").write_text("Has gout.")
    for command in ["query", "gout"], ["export", "--to", "csv", "out", "--label", "gout"]:
        assert "new files for A. Run `clinie run` first" in study.run(*command, status=2).stderr
    study.run("run")
    assert len(study.rows("query", "gout")) == 2
