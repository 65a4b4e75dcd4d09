"""Record ids that have lost their leading zeros still match their records."""

from contextlib import closing

import pytest

from clinie.common.errors import InputError
from clinie.reading.sources import find_pending_changes, read_files
from clinie.reading.table_import import TableImportOptions, import_table
from clinie.storage.page_store import PageStore
from clinie.storage.project import Project
from clinie.storage.records import RecordRegistry


@pytest.fixture
def project(study):
    with closing(Project(study.root)) as project:
        yield project


@pytest.fixture
def note_importer(study, project):
    """A function that imports one note per id and returns the note count of every record."""

    def import_notes(name, *ids):
        rows = [("record_id", "text"), *((record_id, f"{name} {record_id}") for record_id in ids)]
        import_table(project, study.write_table(name, rows), TableImportOptions())
        store = PageStore(project)
        return {record.record_id: len(store.get_pages(record.study_code)) for record in store.get_records()}

    return import_notes


def test_unpadded_ids_match_zero_padded_records(note_importer):
    note_importer("first.csv", "007", "012", "12")
    assert note_importer("second.csv", "7", "12", "13") == {"007": 2, "012": 1, "12": 2, "13": 1}


@pytest.mark.parametrize("other_id", ["007", "008"])
def test_mixed_padding_is_rejected_as_ambiguous(note_importer, other_id):
    note_importer("first.csv", "007")
    with pytest.raises(InputError, match='"7" could be 007, or another patient'):
        note_importer("second.csv", "7", other_id)


def test_id_matching_two_records_is_rejected(note_importer):
    note_importer("first.csv", "007", "07")
    with pytest.raises(InputError, match=r'second\.csv: "7" could be 07 or 007'):
        note_importer("second.csv", "7")


@pytest.mark.parametrize(("first", "second"), [("00{}", "{}"), ("{}", "00{}")])
def test_forgotten_record_is_not_reimported_with_different_padding(note_importer, project, first, second):
    note_importer("first.csv", first.format(7), first.format(8))
    RecordRegistry(project).forget(RecordRegistry(project).find(first.format(7)))
    assert note_importer("second.csv", second.format(7), second.format(8)) == {first.format(8): 2}


def test_manifest_matches_unpadded_id(study, project, note_importer):
    note_importer("first.csv", "007")
    (study.root / "documents/scan.txt").write_text("Sleeps well.")
    manifest = study.write_table("files.csv", [("file", "record_id"), ("scan", "7")])
    assert read_files(project, manifest=manifest, jobs=1).records == {"007"}


def test_zero_padded_file_names_match_unpadded_records(study, project, note_importer):
    note_importer("notes.csv", "7")
    for name in "007", "08", "008":
        (study.root / f"documents/{name}.txt").write_text(f"Sleeps {name} hours.")
    assert read_files(project, jobs=1).records == {"7", "08", "008"}
    assert not find_pending_changes(project)
