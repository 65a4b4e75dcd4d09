import json
import subprocess
import sys

import pytest
import studies
from synthetic_notes import build_label_rows, generate_notes

from clinie.api import InputError, Study


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    directory, (notes, targets) = tmp_path_factory.mktemp("api"), generate_notes(40)
    study = Study.create(directory / "study")
    dated_rows = [("record_id", "text", "date"), *((*note, "2020-03-14") for note in notes.items())]
    study.import_notes(studies.write_csv(directory / "notes.csv", dated_rows))
    study.import_labels(studies.write_csv(directory / "labels.csv", build_label_rows(targets, list(notes)[:30])))
    study.run()
    return study


def test_api_rows_match_cli_output(study, capfd):
    pairs = [
        (study.query("sedation", "lithium AND tremor"), ["query", "sedation", "lithium AND tremor"]),
        (study.query("tremor", negatives=True, after="lithium"), ["query", "tremor", "--all", "--after", "lithium"]),
        (study.query("tremor", since="2020-03-14"), ["query", "tremor", "--since", "2020-03-14"]),
        (study.predict(), ["predict"]),
        (study.predict("asthma", negatives=True), ["predict", "--label", "asthma", "--all"]),
        (study.pages("R003"), ["show", "R003"]),
    ]
    assert capfd.readouterr() == ("", "")
    for rows, command in pairs:
        assert rows
        assert json.loads(json.dumps(rows, default=str)) == studies.Study(study.folder).rows(*command)


def test_unread_files_trigger_warning(study):
    (new_path := study.folder / "documents/new.txt").write_text("Has a fine tremor.")
    with pytest.warns(UserWarning, match="1 new file"):
        study.query("tremor")
    new_path.unlink()


def test_train_single_label(study):
    assert [label.name for label in study.train("tremor", recall=0.8).labels] == ["tremor"]


def test_invalid_input_raises_input_error(study, tmp_path):
    with pytest.raises(InputError, match="not a clinie project"):
        Study(tmp_path)
    with pytest.raises(InputError, match="Did you mean"):
        study.predict("tremmor")
    with pytest.raises(InputError, match="not a date"):
        study.query("tremor", since="March")
    with pytest.raises(InputError, match="between 0 and 1"):
        study.train(recall=95)
    with pytest.raises(InputError, match='"en" or "nl"'):
        Study.create(tmp_path / "french", "fr")
    assert not (tmp_path / "french").exists()


def test_unguarded_script_with_workers_runs_once(tmp_path):
    (tmp_path / "script.py").write_text(
        "from clinie.common.executors import map_ordered\nprint(list(map_ordered(abs, [-1, -2, -3], 2)))\n"
    )
    assert subprocess.check_output([sys.executable, tmp_path / "script.py"], text=True) == "[1, 2, 3]\n"


def test_export_uses_study_codes(study, tmp_path):
    study.export("csv", tmp_path / "answers.csv", "tremor")
    text = (tmp_path / "answers.csv").read_text("utf-8-sig")
    assert "tremor" in text and "R003" not in text
