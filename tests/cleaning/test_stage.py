"""Project-level cleaning: staleness, identifier isolation, mask lists and rosters."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from studies import Study

from clinie.cleaning.dictionary import load_dictionary
from clinie.cleaning.edit_lookup import (
    collect_known_identifiers,
    count_masking_records,
    get_raw_span,
    restore_placeholders,
)
from clinie.cleaning.stage import clean_project, list_stale_records
from clinie.storage.clean_page_store import CleanPageStore
from clinie.storage.label_store import LabelStore, LabelVariant, StoredLabels, StoredLabelSheet
from clinie.storage.mask_store import RosterEntry
from clinie.storage.project import Project
from clinie.storage.record_id_map import RecordIdMap

NOTES = {
    "7710345": "Ms. Vandrelle (7710345) has a naurological sign.\nVANDRELLE lives in Oshawa. Call 613-555-0142.",
    "B": "His Kolvanesh ran out, and winter says so.",
    "C": "No complaints.",
}


@pytest.fixture(scope="module")
def template_study(tmp_path_factory):
    return Study.create(tmp_path_factory.mktemp("cleaned") / "study").load(NOTES)


@pytest.fixture
def loaded_study(template_study, tmp_path):
    return Study(shutil.copytree(template_study.root, tmp_path / "copy"))


@pytest.fixture
def project(loaded_study):
    with closing(Project(loaded_study.root)) as project:
        yield project


def get_clean_texts(study):
    return {row["record_id"]: row["text"] for row in study.rows("show")}


def get_stale_ids(project):
    return sorted(map(RecordIdMap(project).get_record_id, list_stale_records(project)))


def write_labels(project, *names):
    LabelStore(project).write(StoredLabels([StoredLabelSheet([], [LabelVariant("event", name, []) for name in names])]))


def test_identifiers_occur_only_in_private_directory(loaded_study):
    clean = " ".join(get_clean_texts(loaded_study)["7710345"].split())
    assert clean == "Ms. [NAME-1] ([ID-1]) has a neurological sign. [NAME-1] lives in [PLACE-1]. Call [PHONE-1]."
    public_paths = [
        path
        for path in loaded_study.root.rglob("*")
        if path.is_file() and path.relative_to(loaded_study.root).parts[0] != "private"
    ]
    public_bytes = b" ".join(path.name.encode() + path.read_bytes() for path in public_paths).lower()
    assert b"neurological" in public_bytes
    for identifier in b"vandrelle", b"7710345", b"oshawa", b"555-0142":
        assert identifier not in public_bytes


def test_only_changed_records_are_recleaned_with_stable_placeholders(study):
    loaded_study = study.load(NOTES)
    with closing(Project(study.root)) as project:
        study_code, before = RecordIdMap(project).get_study_code("C"), CleanPageStore(project).get_signatures()
    loaded_study.load({"7710345": "Dr. Abara wrote. " + NOTES["7710345"], "C": NOTES["C"]})
    after = CleanPageStore(project).get_signatures()
    assert len(after) == 2
    assert after[study_code] == before[study_code]
    assert get_clean_texts(loaded_study)["7710345"].startswith("Dr. [NAME-2] wrote. Ms. [NAME-1]")


def test_new_labels_invalidate_only_affected_records(loaded_study, project):
    write_labels(project, "complaints", "neurological sign", "Zembrafil")
    assert get_stale_ids(project) == []
    write_labels(project, "complaints", "Kolvanesh")
    assert get_stale_ids(project) == ["B"]
    loaded_study.run("clean")
    assert (get_stale_ids(project), get_clean_texts(loaded_study)["B"]) == ([], NOTES["B"])
    write_labels(project, "complaints")
    assert get_stale_ids(project) == ["B"]


def test_offset_and_placeholder_lookups(project):
    study_code = RecordIdMap(project).get_study_code("7710345")
    [page] = CleanPageStore(project).read(study_code)
    start = page.text.index("neurological")
    raw_start, raw_end = get_raw_span(
        project, study_code, page.document, page.page, start, start + len("neurological sign")
    )
    assert NOTES["7710345"][raw_start:raw_end] == "naurological sign"
    assert [count_masking_records(project, term) for term in ("kolvanesh cream", "OSHAWA", "sign")] == [1, 1, 0]
    assert restore_placeholders(project, study_code, "[PLACE-1] or [PLACE-9]") == "Oshawa or [PLACE-9]"
    assert {RosterEntry("NAME", "Vandrelle"), RosterEntry("ID", "7710345")} <= collect_known_identifiers(project)


def test_dictionary_contains_only_valid_words():
    assert [word in load_dictionary("en") for word in ("sedation", "risperidone", "sedatiou")] == [True, True, False]
    assert "patiente" in load_dictionary("nl")


def test_mask_lists_apply_and_can_be_reverted(loaded_study):
    masked = get_clean_texts(loaded_study)["B"]
    loaded_study.run("mask", "always", "Winter", "kolvanesh")
    loaded_study.run("mask", "never", "Kolvanesh")
    assert loaded_study.rows("mask", "list") == [
        {"list": "always", "term": "Winter"},
        {"list": "never", "term": "Kolvanesh"},
    ]
    loaded_study.run("clean")
    assert get_clean_texts(loaded_study)["B"] == "His Kolvanesh ran out, and [LISTED-1] says so."
    loaded_study.run("mask", "remove", "winter", "KOLVANESH")
    loaded_study.run("clean")
    assert get_clean_texts(loaded_study)["B"].replace("NAME-2", "NAME-1") == masked
    assert "cannot be listed" in loaded_study.run("mask", "always", "?", status=2).stderr


def test_roster_masks_identifier_columns_only(loaded_study, project):
    rows = [
        ("MRN", "First Name", "Diagnosis"),
        ("B", "Winter", "ran out"),
        ("C", "n/a", "complaints"),
        ("Z", "Ida", ""),
    ]
    stderr = loaded_study.run("mask", "roster", loaded_study.write_table("roster.csv", rows)).stderr
    assert "Columns left out: Diagnosis" in stderr
    assert "no documents of 1 listed record" in stderr
    assert get_stale_ids(project) == ["B"]
    loaded_study.run("clean")
    assert get_clean_texts(loaded_study)["B"] == "His [NAME-1] ran out, and [NAME-2] says so."
    assert list(get_clean_texts(loaded_study)) == list(NOTES)


def test_roster_matches_id_without_leading_zeros(study):
    study.load({"007": "Then lamp says to stop."})
    study.run("mask", "roster", study.write_table("roster.csv", [("record_id", "name"), ("7", "Gita Lamp")]))
    study.run("clean")
    assert get_clean_texts(study) == {"007": "Then [NAME-1] says to stop."}


def test_roster_without_record_ids_applies_to_all_records(study):
    staff = study.write_table("staff.csv", [("Attending", "Ward"), ("Gita Lamp", "4")])
    assert "no column of identifiers" in study.run("mask", "roster", staff, status=2).stderr
    study.run("mask", "roster", staff, "--name-column", "Attending")
    assert get_clean_texts(study.load({"A": "Then lamp says to stop."}))["A"] == "Then [NAME-1] says to stop."


def test_reidentify_restores_pages_and_passages_exactly(loaded_study):
    [raw] = loaded_study.rows("show", "7710345", "--stage", "ocr")
    [restored] = loaded_study.rows("reidentify", "7710345")
    assert restored["text"] == raw["text"]
    for clean, original in (
        ("([ID-1]) has a neurological sign", "(7710345) has a naurological sign"),
        ("[NAME-1] lives in [PLACE-1]\n", "VANDRELLE lives in Oshawa\n"),
        ("Phone [NAME-1] on [PHONE-1], not [PHONE-7].", "Phone Vandrelle on 613-555-0142, not [PHONE-7]."),
    ):
        assert loaded_study.run("reidentify", "7710345", "-", stdin=clean).stdout == original


def test_reidentify_fails_without_private_directory(loaded_study):
    shutil.rmtree(loaded_study.root / "private")
    study_code = loaded_study.rows("show")[0]["record_id"]
    assert "no private/" in loaded_study.run("reidentify", study_code, status=2).stderr
    assert [row["step"] for row in loaded_study.rows("audit", "--only", "corpus")] == ["de-identified", "clean"]
    loaded_study.run("audit")
    assert not (loaded_study.root / "private").exists()


def test_empty_clean_file_is_stale(project):
    study_code = RecordIdMap(project).get_study_code("C")
    (project.clean_directory / f"{study_code}.jsonl").write_bytes(b"")
    assert list_stale_records(project) == [study_code]


def test_records_excluded_from_cleaning_stay_stale(loaded_study, project):
    first, second = (RecordIdMap(project).get_study_code(record) for record in "BC")
    for study_code in first, second:
        CleanPageStore(project).remove(study_code)
    with project.lock_for_writing(), ThreadPoolExecutor(1) as executor:
        assert clean_project(project, executor, only={first}).cleaned_count == 1
    assert list_stale_records(project) == [second]


def test_show_applies_new_mask_before_printing(loaded_study):
    assert "winter" in loaded_study.run("show", "B").stdout
    loaded_study.run("mask", "always", "winter")
    assert "winter" not in loaded_study.run("show", "B").stdout


def test_mask_terms_are_read_from_stdin(study):
    study.run("mask", "always", "Ziggy", "-", stdin="Blue Heron Lodge\n\nwinter\n")
    assert {row["term"] for row in study.rows("mask", "list")} == {"Ziggy", "Blue Heron Lodge", "winter"}
