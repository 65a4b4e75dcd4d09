"""The manual's example plug-in package, discovered through its entry points."""

import shutil
import tomllib
from pathlib import Path

import pytest
from studies import Study

from clinie.common.resources import SAMPLE_DOCS_DIRECTORY

EXAMPLE = Path(__file__).parents[2] / "docs/plugin_example"
NOTES = {"A1": "Patient: Quorvath Zimbleton. Serum went into the yellow box.", "A2": "Has gout.", "A3": "Has gout."}


@pytest.fixture
def plugin_directory(tmp_path, monkeypatch):
    """The directory in which the example package is installed."""
    directory = Path(shutil.copytree(EXAMPLE, tmp_path / "site"))
    groups = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"]
    (dist_info := directory / "site_tools.dist-info").mkdir()
    (dist_info / "METADATA").write_text("Name: site-tools\nVersion: 1.0\n")
    lines = [
        f"[{group}]\n{name} = {target}\n"
        for group, entry_points in groups.items()
        for name, target in entry_points.items()
    ]
    (dist_info / "entry_points.txt").write_text("".join(lines))
    monkeypatch.setenv("PYTHONPATH", str(directory))
    return directory


@pytest.fixture
def study(plugin_directory, tmp_path):
    return Study.create(tmp_path / "study").load(NOTES)


def test_configured_deidentifier_plugin_adds_masks(study, plugin_directory):
    assert study.rows("show", "A1")[0]["text"] == "Patient: [NAME-1]. Serum went into the yellow box."
    study.configure("cleaning", 'deidentifiers = ["freezer-boxes"]')
    study.run("clean")
    assert study.rows("show", "A1")[0]["text"] == "Patient: [NAME-1]. Serum went into the [ID-1] box."
    (plugin_directory / "site_tools.dist-info/METADATA").write_text("Name: site-tools\nVersion: 1.1\n")
    assert "Cleaned 3 records" in study.run("clean").stderr
    shutil.rmtree(plugin_directory)
    assert 'no de-identifier "freezer-boxes"' in study.run("clean", status=2).stderr


@pytest.mark.parametrize("body", ["raise ValueError(text)", "return [(0, 9999, 'ID')]", "return [(0, 3, text)]"])
def test_faulty_deidentifier_aborts_cleaning_without_leaking_text(study, plugin_directory, body):
    (plugin_directory / "site_tools.py").write_text(f"def find_freezer_boxes(text, language):\n    {body}\n")
    study.configure("cleaning", 'deidentifiers = ["freezer-boxes"]')
    stderr = study.run("clean", status=1).stderr
    assert stderr.startswith('The de-identifier "freezer-boxes"')
    assert "Zimbleton" not in stderr and "gout" not in stderr


def test_model_plugin_trains_and_predicts(study):
    study.run("labels", "import", study.write_table("labels.csv", [("record_id", "gout"), ("A1", 0), ("A2", 1)]))
    study.run("train", "--model", "base-rate")
    assert [(row["record_id"], row["probability"]) for row in study.rows("predict")] == [("A2", 0.5), ("A3", 0.5)]
    assert "Did you mean" in study.run("train", "--model", "base-rat", status=2).stderr


@pytest.mark.skipif(not shutil.which("tesseract"), reason="needs Tesseract")
def test_ocr_engine_plugin_is_used(plugin_directory, tmp_path):
    study = Study.create(tmp_path / "study")
    shutil.copy(SAMPLE_DOCS_DIRECTORY / "documents/P-002/referral-fax.tif", study.root / "documents")
    study.configure("reading", 'engine = "sparse"\nsecond_reader = false')
    study.run("ocr")
    assert "sedation" in study.rows("show", "--stage", "ocr")[0]["text"]
    study = Study.create(tmp_path / "other")
    shutil.copy(SAMPLE_DOCS_DIRECTORY / "documents/P-002/referral-fax.tif", study.root / "documents")
    study.configure("reading", 'engine = "sparse"\nsecond_reader = false')
    (plugin_directory / "site_tools.py").write_text("def read_sparse_text(grey, letter, options):\n    return []\n")
    study.run("ocr")
    assert "sedation" not in study.rows("show", "--stage", "ocr")[0]["text"]
