import csv
import datetime
import io
import re
import zipfile
from contextlib import closing

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from studies import Study
from synthetic_notes import build_label_rows, generate_notes

from clinie import __version__
from clinie.exports import annotated_notes
from clinie.exports.redcap import generate_field_names
from clinie.labels.label import LabelKey
from clinie.learning.corpus import Corpus
from clinie.query.answer_resolver import AnswerResolver
from clinie.search.session import open_search_session
from clinie.storage.project import Project
from clinie.storage.record_id_map import RecordIdMap

FORMULA = '=HYPERLINK("x") <b>[rash]'
NOTES = [
    ("record_id", "document_id", "date", "text"),
    (
        "MRN-7001",
        "Zybrowski-visit",
        "2021-03-04",
        "😀 Café visit.\r\nShe came with a list of questions and told us at length of her weight\ngain since spring.",
    ),
    ("MRN-7002", "b", "2021-03-04", "=1+1 weight gain is marked" + ", and so on" * 40 + "."),
    ("MRN-7003", "c", "", "Denies weight gain."),
    ("MRN-7004", "d", "2021-03-04", "- Walks daily."),
    ("MRN-7005", "e", "2021-03-04", "Her mother had weight gain."),
    ("@7006", "f", "2021-03-04", "Reports weight gain."),
]
STATES = {
    "MRN-7001": "confirmed",
    "MRN-7002": "predicted",
    "MRN-7003": "denied",
    "MRN-7004": "not mentioned",
    "MRN-7005": "only mentioned",
    "@7006": "rejected",
    "MRN-7007": "not fully read",
}


@pytest.fixture(scope="module")
def labelled_study(tmp_path_factory):
    study = Study.create(tmp_path_factory.mktemp("exports") / "study")
    study.run("import", study.write_table("notes.csv", NOTES))
    (study.root / "documents/MRN-7007.pdf").write_bytes(b"%PDF-1.4 torn")
    study.run("run", status=3)
    labels = [("record_id", "category", "label"), ("MRN-7001", "event", "weight gain"), ("@7006", "event", FORMULA)]
    study.run("labels", "import", study.write_table("labels.csv", labels))
    return study


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def assert_no_formulas(rows):
    assert not [cell for row in rows for cell in (*row, *row.values()) if re.match(r"\s*[=+\-@]", cell)]


def test_csv_distinguishes_answer_states(labelled_study, tmp_path):
    labelled_study.run("export", "--to", "csv", tmp_path, "--identified")
    patients, evidence = read_csv(tmp_path / "patients.csv"), read_csv(tmp_path / "evidence.csv")
    assert {row["record_id"].lstrip("'"): row["weight gain"] for row in patients} == STATES
    [first] = [row for row in evidence if row["record_id"] == "MRN-7001"]
    assert (first["document"], first["date"], first["match"]) == ("Zybrowski-visit", "2021-03-04", "weight gain")
    assert_no_formulas(patients + evidence)


def test_xlsx_has_no_formula_cells(labelled_study, tmp_path):
    labelled_study.run("export", "--to", "xlsx", tmp_path / "out.xlsx", "--identified")
    workbook = openpyxl.load_workbook(tmp_path / "out.xlsx")
    assert next(workbook["Patients"].values) == ("record_id", FORMULA, "weight gain")
    assert {row[0]: row[2] for row in list(workbook["Patients"].values)[1:]} == STATES
    assert {cell.data_type for sheet in workbook for row in sheet for cell in row} == {"s", "n", "d"}


@pytest.mark.parametrize("export_format", ["csv", "redcap", "omop", "brat", "methods"])
def test_default_export_contains_no_identifiers(labelled_study, tmp_path, export_format):
    labelled_study.run("export", "--to", export_format, tmp_path / "out")
    exported_text = "".join(f"{path.name} {path.read_bytes()}" for path in tmp_path.rglob("*") if path.is_file())
    assert exported_text
    assert not re.search(r"MRN|@7006|Zybrowski|2021-03-04", exported_text)


def test_redcap_data_matches_instrument(labelled_study, tmp_path):
    labelled_study.run("export", "--to", "redcap", tmp_path, "--identified", "--id-field", "study_id")
    with zipfile.ZipFile(tmp_path / "instrument.zip") as archive:
        fields = list(csv.DictReader(io.StringIO(archive.read("instrument.csv").decode())))
    data, names = read_csv(tmp_path / "import.csv"), [field["Variable / Field Name"] for field in fields]
    assert ({field["Field Type"] for field in fields}, len(fields[0])) == ({"radio"}, 18)
    assert list(data[0]) == ["study_id", *names]
    choices = dict(choice.split(", ") for choice in fields[1]["Choices, Calculations, OR Slider Labels"].split(" | "))
    assert {row["study_id"].lstrip("'"): choices[row[names[1]]] for row in data} == STATES
    assert not re.search(r"[<\[]", fields[0]["Field Label"])
    assert_no_formulas(fields + data)


@given(st.lists(st.builds(LabelKey, st.sampled_from(["", "event"]), st.text()), unique=True))
def test_redcap_names_are_valid_unique_and_stable(keys):
    names = generate_field_names(keys)
    assert all(re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name) and len(name) <= 26 for name in names)
    assert len(set(names)) == len(keys)
    assert generate_field_names(keys[1:]) == names[1:]


def test_omop_satisfies_table_constraints(labelled_study, tmp_path):
    assert "2 undated notes" in labelled_study.run("export", "--to", "omop", tmp_path).stderr
    notes, mentions = read_csv(tmp_path / "NOTE.csv"), read_csv(tmp_path / "NOTE_NLP.csv")
    person_ids = {row["person_id"] for row in read_csv(tmp_path / "person_ids.csv")}
    assert (len(notes[0]), len(mentions[0]), len(mentions)) == (16, 14, 5)
    for note in notes:
        assert note["person_id"] in person_ids
        assert all(note[name].isdigit() for name in note if name.endswith("_concept_id") and "event" not in name)
        assert datetime.date.fromisoformat(note["note_date"])
    texts = {int(note["note_id"]): note["note_text"] for note in notes}
    for mention in mentions:
        assert texts[int(mention["note_id"])][int(mention["offset"]) :].split()[:1] == ["weight"]
        assert (mention["lexical_variant"], len(mention["snippet"].encode()) <= 250) == ("weight gain", True)
        assert datetime.date.fromisoformat(mention["nlp_date"])
    assert sorted(mention["term_exists"] for mention in mentions) == ["N", "N", "N", "Y", "Y"]
    assert_no_formulas(notes + mentions)


def test_brat_offsets_match_text(labelled_study, tmp_path):
    labelled_study.run("export", "--to", "brat", tmp_path)
    configuration, spans = (tmp_path / "annotation.conf").read_text(), []
    for path in tmp_path.glob("*.ann"):
        text = path.with_suffix(".txt").read_bytes().decode()
        for name, body, *quote in (line.split("\t") for line in path.read_text("utf-8").splitlines()):
            assert body.split()[0] in configuration or name.startswith("#")
            if name.startswith("T"):
                spans.append([text[int(start) : int(end)] for start, end in re.findall(r"(\d+) (\d+)", body)])
                assert [" ".join(spans[-1])] == quote
    assert sorted(spans) == [["weight", "gain"], *[["weight gain"]] * 4]
    assert "not empty" in labelled_study.run("export", "--to", "brat", tmp_path, status=2).stderr


def test_export_accepts_any_term_and_rejects_misspelled_label(labelled_study, tmp_path):
    labelled_study.run("export", "--to", "csv", tmp_path / "walking.csv", "--label", "walks")
    assert [row["state"] for row in read_csv(tmp_path / "walking_evidence.csv")] == ["predicted"]
    assert (
        "Did you mean"
        in labelled_study.run("export", "--to", "csv", tmp_path, "--label", "wheat gain", status=2).stderr
    )
    assert "is a directory" in labelled_study.run("export", "--to", "xlsx", tmp_path, status=2).stderr


def test_methods_paragraph_reports_evaluation_metrics(study):
    notes, targets = generate_notes(12)
    study.load(notes).run("labels", "import", study.write_table("labels.csv", build_label_rows(targets, targets)))
    study.run("train")
    study.run("export", "--to", "methods", "methods.txt")
    text = (study.root / "methods.txt").read_text()
    row = [r for r in study.rows("evaluate") if r["model"] == "default"][-1]
    assert f"12 English-language records (12 documents, 12 pages) with clinie {__version__}" in text
    assert f"recall {row['recall']:.2f} (95% CI {row['recall_low']:.2f}" in text


def test_annotated_notes_are_independent_of_batch_size(study, monkeypatch):
    study.load(generate_notes(12)[0])

    def get_notes():
        with closing(Project(study.root)) as project, open_search_session(project) as searcher:
            resolver = AnswerResolver(Corpus(project, searcher, 1))
            return sorted(
                annotated_notes.iter_annotated_notes(resolver, resolver.resolve_keys("sedation"), RecordIdMap(project))
            )

    unbatched_notes = get_notes()
    monkeypatch.setattr(annotated_notes, "_MAX_BATCH_WORDS", 100)
    assert get_notes() == unbatched_notes
    assert sum(len(note.annotations) for note in unbatched_notes) > 2
