"""No writer destroys a file that it did not write. All patients are fictional."""

import shutil

import pytest
from studies import Study
from synthetic_notes import build_label_rows, generate_notes

from clinie import api

EXPORT_FILES = {
    "csv": ("out", ["out/patients.csv", "out/evidence.csv"]),
    "xlsx": ("out.xlsx", ["out.xlsx"]),
    "methods": ("out.txt", ["out.txt"]),
    "redcap": ("out", ["out/instrument.zip", "out/import.csv"]),
    "omop": ("out", ["out/NOTE.csv", "out/NOTE_NLP.csv", "out/person_ids.csv"]),
}
FOREIGN_CONTENT = "\ufeffrecord_id,tremor\r\nR001,yes\r\n".encode()


@pytest.fixture(scope="module")
def template_study(tmp_path_factory):
    notes, targets = generate_notes(12)
    study = Study.create(tmp_path_factory.mktemp("guard") / "study").load(notes)
    study.run("labels", "import", study.write_table("labels.csv", build_label_rows(targets, targets)))
    return study


@pytest.fixture
def study(template_study, tmp_path):
    return Study(shutil.copytree(template_study.root, tmp_path / "study"))


@pytest.mark.parametrize("export_format", EXPORT_FILES)
def test_export_replaces_only_its_own_files(study, tmp_path, export_format):
    output, file_names = EXPORT_FILES[export_format]

    def run_export(**options):
        api.Study(study.root).export(export_format, tmp_path / output, "tremor", **options)

    run_export()
    run_export(identified=True)
    for path in (tmp_path / name for name in file_names):
        path.write_bytes(FOREIGN_CONTENT)
        with pytest.raises(api.InputError, match="--overwrite"):
            run_export()
        assert path.read_bytes() == FOREIGN_CONTENT
        run_export(overwrite=True)
        assert path.read_bytes() != FOREIGN_CONTENT


@pytest.mark.parametrize(
    ("command", "file_name"),
    [
        ("evaluate --label tremor --folds 2 --report report.html", "report.html"),
        ("features out --features tfidf", "out/labels.csv"),
        ("models export models.zip", "models.zip"),
    ],
)
def test_other_writers_replace_only_their_own_files(study, command, file_name):
    api.Study(study.root).train("tremor")
    study.run(*command.split())
    study.run(*command.split())
    (path := study.root / file_name).write_bytes(FOREIGN_CONTENT)
    assert str(file_name) in study.run(*command.split(), status=2).stderr
    assert path.read_bytes() == FOREIGN_CONTENT


def test_inputs_and_stores_are_never_overwritten(study, template_study, tmp_path):
    (study.root / "documents/letter.xlsx").write_bytes(FOREIGN_CONTENT)
    (tmp_path / "link").symlink_to(study.root / "private")
    inputs = [template_study.root.parent / name for name in ("labels.csv", "notes.csv")]
    stores = [study.root / name for name in ("documents/letter.xlsx", "clinie.toml", "labels/labels.json")]
    for path in *inputs, *stores, tmp_path / "link/store.sqlite":
        content = path.read_bytes()
        assert "never overwritten" in study.run("export", "--to", "xlsx", path, "--overwrite", status=2).stderr
        assert path.read_bytes() == content
