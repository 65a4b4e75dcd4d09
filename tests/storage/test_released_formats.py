"""`tests/formats/` holds one fictional project per released format. Never edit one: add a new version."""

import shutil
from pathlib import Path

import pytest
from studies import Study

from clinie.storage.settings import FORMAT_VERSION


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_released_format_opens_without_data_loss(version, tmp_path):
    study = Study(shutil.copytree(Path(__file__).parents[1] / "formats" / str(version), tmp_path / "study"))

    def get_results():
        predicted = study.rows("predict", "--label", "sedation")
        return (
            sorted((row["record_id"], row["source"], row["date"]) for row in predicted),
            [(row["record_id"], row["dose"]) for row in study.rows("query", "risperidone")],
            "Quorvath Zimbleton" in study.run("reidentify", "P-1").stdout,
        )

    expected = [("P-1", "label", "2021-03-04"), ("P-3", "model", None)], [("P-1", "2 mg")], True
    assert get_results() == expected
    study.run("run")
    assert get_results() == expected
    assert study.rows("verify") == []
