import csv
import io
import shutil
from contextlib import closing

import pytest
from studies import Study

from clinie.search.searcher import open_searcher
from clinie.storage.project import Project
from clinie.storage.record_id_map import RecordIdMap
from clinie.storage.review_store import ReviewEvent, ReviewStore

NOTES = [
    ("A", "2021-01-04", "Started risperidone 1 mg at bedtime."),
    ("A", "2021-01-20", "She feels drowsy all morning.\nSedation persists at noon."),
    ("B", "2021-01-04", "Reports marked sedation."),
    ("B", "2021-06-01", "Start Risperdal 2 mg daily. Takes sertraline."),
    ("C", "2020-02-01", "Continues risperidone."),
    ("C", "2021-02-01", "Now has sedation. Takes sertraline and bupropion."),
    ("D", "2021-03-01", "Denies sedation. Her brother takes risperidone."),
    ("E", "", "Takes risperidone."),
    ("E", "", "Complains of sedation."),
    ("E", "", "Reports cough. Takes ramipril. Thrombosis of the proximal stent."),
    ("F", "", "Myalgia due to simvastatin."),
    ("F", "", "Tremor due to lithium. Raised 5-HT. =SUM(A1) is not a symptom."),
    ("G", "2021-03-01", "Ms. Zorblatt Quennell attended. The olanzapine was increased from 5 mg to 10 mg nightly."),
]


@pytest.fixture(scope="module")
def loaded_study(tmp_path_factory):
    study = Study.create(tmp_path_factory.mktemp("query") / "study")
    study.run("import", study.write_table("notes.csv", [("record_id", "date", "text"), *NOTES]))
    study.run("clean")
    return study


def query_positive_ids(study, *args):
    return sorted(row["record_id"] for row in study.rows("query", *args) if row["positive"])


def test_csv_columns_match_documented_schema(loaded_study):
    header, *rows = csv.reader(io.StringIO(loaded_study.run("query", "SeDaTiOn", "--format", "csv").stdout))
    assert header[:8] == ["record_id", "term", "probability", "positive", "status", "evidence", "document", "page"]
    (row,) = (row for row in rows if row[0] == "B")
    assert row[1:2] + row[3:8] == ["SeDaTiOn", "1", "present", "Reports marked sedation.", "notes.csv #1", "1"]


def test_all_flag_includes_negated_mentions(loaded_study):
    assert query_positive_ids(loaded_study, "sedation") == ["A", "B", "C", "E"]
    (denial,) = (row for row in loaded_study.rows("query", "sedation", "--all") if not row["positive"])
    assert (denial["record_id"], denial["status"], denial["cue"]) == ("D", "denied", "Denies")


def test_table_output_has_counts_and_explanation(loaded_study):
    lines = loaded_study.run("query", "sedation", "--explain").stdout.splitlines()
    assert lines[0] == "sedation (also: drowsy): 4 of 7 records"
    assert "1 more only mentions it: 1 denied (--all)." in lines
    assert any('"sedation" matches sedation (as typed); present' in line for line in lines)


@pytest.mark.parametrize(
    ("query_args", "expected"),
    [
        (["sedation", "AND", "sertraline"], "BC"),
        (["sedation AND sertraline NOT bupropion"], "B"),
        (["lithium OR olanzapine"], "FG"),
        (["lithium OR sedation AND SSRI"], "BCF"),
        (["NOT", "risperidone"], "DFG"),
        (["sedation", "--after", "risperidone"], "AC"),
        (["sedation", "--after", "risperidone", "--within", "16"], "A"),
        (["sedation AND risperidone", "--within", "150"], "AB"),
        (["tremor", "--after", "lithium"], "F"),
        (["myalgia", "--after", "statin"], "F"),
        (["cough", "--after", "ramipril", "--within", "0"], "E"),
        (["cough AND ramipril", "--within", "0"], "E"),
        (["sedation OR tremor AFTER risperidone"], "AC"),
        (["sedation", "AFTER", "risperidone", "--within", "16"], "A"),
        (["Who had sedation after Risperdal?"], "AC"),
        (["who took lithium"], "F"),
        (["Who has been on lithium or olanzapine?"], "FG"),
        (["Who had sedation AND sertraline?"], "BC"),
        (["Who experienced sedation AFTER risperidone?"], "AC"),
        (["who had sedation or tremor after lithium"], "F"),
        (["cough after thrombosis"], "E"),
        (["sedation OR tremor", "--after", "risperidone OR lithium"], "ACF"),
        (["stent thrombosis"], "E"),
        (["sedation", "--since", "2021-01-20"], "AC"),
        (["sedation", "--until", "2021-01-19"], "B"),
        (["sedation", "--record", "A", "--record", "D"], "A"),
    ],
)
def test_operators_and_filters(loaded_study, query_args, expected):
    assert query_positive_ids(loaded_study, *query_args) == list(expected)


def test_after_filter_warns_about_undated_records(loaded_study):
    result = loaded_study.run("query", "sedation", "--after", "risperidone")
    assert "2 of 7 records" in result.stdout
    assert "E may count too" in result.stderr


def test_within_includes_its_last_day_and_no_later_one(loaded_study):
    args = "sedation", "--after", "risperidone", "--within"
    assert [query_positive_ids(loaded_study, *args, days) for days in ("15", "16")] == [[], ["A"]]


def test_every_flag_lists_mentions_in_document_order(loaded_study):
    rows = loaded_study.rows("query", "sedation", "--every", "--record", "A")
    assert [(row["match"], row["date"]) for row in rows] == [("drowsy", "2021-01-20"), ("Sedation", "2021-01-20")]


def test_rows_include_medication_attributes_and_cause(loaded_study):
    rows = {
        (row["record_id"], row["term"]): row
        for row in loaded_study.rows("query", "risperidone", "olanzapine", "tremor")
    }
    started, increased = rows["A", "risperidone"], rows["G", "olanzapine"]
    assert (started["action"], started["dose"], started["frequency"]) == ("started", "1 mg", "at bedtime")
    assert (increased["dose"], increased["frequency"]) == ("10 mg", "nightly")
    assert rows["F", "tremor"]["blamed"] == "lithium"


def test_special_characters_in_terms_are_literal(loaded_study):
    special_terms = ['"', "*", "sed*", "a' OR 1=1 --", "(", "NEAR(a b)", "é", "%", "\\", "col:umn", "💊", "[NAME-1]"]
    rows = loaded_study.rows(
        "query", "--terms-file", loaded_study.write_table("odd.csv", [["term"], *zip(special_terms), ["5-HT"]])
    )
    assert [(row["record_id"], row["term"]) for row in rows] == [("F", "5-HT")]


def test_csv_output_escapes_formulas(loaded_study):
    (_, row) = csv.reader(io.StringIO(loaded_study.run("query", "=SUM(A1)", "--all", "--format", "csv").stdout))
    assert row[1] == "'=SUM(A1)"
    assert row[5].startswith("'=SUM")


def test_terms_from_stdin_keep_commas(loaded_study):
    completed = loaded_study.run(
        "query", "--terms-file", "-", "--format", "csv", stdin="\ufefflithium\r\n\r\nsedation, marked\r\n"
    )
    assert {row["term"] for row in csv.DictReader(io.StringIO(completed.stdout))} == {"lithium", "sedation, marked"}


def test_unmatched_term_gets_spelling_or_unmask_hint(loaded_study):
    assert "Did you mean sedation?" in loaded_study.run("query", "sedaton").stderr
    assert "Did you mean risperidone?" in loaded_study.run("query", "sedation AFTER rispridon").stderr
    assert "Did you mean tremor AND lithium?" in loaded_study.run("query", "any tremor during the lithium").stderr
    assert "nothing comes after it" in loaded_study.run("query", "sedation", "--after", "xyzzy").stderr
    assert "clinie mask never" in loaded_study.run("query", "Zorblatt").stderr


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "Give a term"),
        (["sedation", "AND"], "lacks a term"),
        (["sedation AFTER lithium AND tremor"], "AFTER is not last"),
        (["sedation AFTER lithium", "--after", "olanzapine"], "Omit --after"),
        (["sedation", "--after", "lithium AND olanzapine"], "joined by OR"),
        (["sedation", "--within", "3"], "--after"),
        (["sedation", "--record", "Z"], 'no record "Z"'),
        (["--terms-file", "absent.txt"], "absent.txt"),
        (["x" * 1001], "1,000 characters"),
    ],
)
def test_invalid_usage_exits_2_without_output(loaded_study, args, message):
    completed = loaded_study.run("query", *args, status=2)
    assert message in completed.stderr
    assert not completed.stdout


def test_project_without_private_directory_reports_study_codes(loaded_study, tmp_path):
    study_copy = Study(
        shutil.copytree(loaded_study.root, tmp_path / "copy", ignore=shutil.ignore_patterns("private", "cache"))
    )
    study_codes = query_positive_ids(study_copy, "sedation")
    assert len(study_codes) == 4
    assert all((study_copy.root / "clean" / f"{study_code}.jsonl").exists() for study_code in study_codes)
    assert not (study_copy.root / "private").exists()


@pytest.mark.parametrize("intact_byte_count", [0, 8192])
def test_corrupt_cache_is_rebuilt(loaded_study, tmp_path, intact_byte_count):
    study_copy = Study(shutil.copytree(loaded_study.root, tmp_path / "copy"))
    for path in (study_copy.root / "cache").glob("*.sqlite"):
        content = path.read_bytes()
        path.write_bytes(content[:intact_byte_count] + b"\xa5" * (len(content) - intact_byte_count))
    assert query_positive_ids(study_copy, "sedation") == ["A", "B", "C", "E"]


def test_timeline_lists_affirmed_mentions_by_date(loaded_study):
    rows = loaded_study.rows("timeline", "B")
    assert [(row["date"], row["concept"], row["dose"]) for row in rows] == [
        ("2021-01-04", "sedation", ""),
        ("2021-06-01", "risperidone", "2 mg"),
        ("2021-06-01", "sertraline", ""),
    ]
    assert loaded_study.rows("timeline", "D") == []
    assert {row["status"] for row in loaded_study.rows("timeline", "D", "--all")} == {"denied", "someone-else"}


def test_abbreviation_uses_definition_from_same_record(study):
    study.load(
        {
            "own": "We warned of weight gain (WG). Her WG is now obvious.",
            "other": "Has traveller's diarrhea (TD). The TD is settling.",
            "none": "WG attended today.",
        }
    )
    assert query_positive_ids(study, "weight gain") == ["own"]
    assert query_positive_ids(study, "tardive dyskinesia") == []


def test_every_flag_includes_reviewer_confirmed_record(study):
    study.load({"A": "Denies sedation."})
    with closing(Project(study.root)) as project:
        study_code = RecordIdMap(project).get_study_code("A")
        ReviewStore(project).events.append(
            ReviewEvent(reviewer="r", action="yes", category="event", label="sedation", study_code=study_code)
        )
    assert query_positive_ids(study, "sedation", "--every") == ["A"]


def test_timeline_deduplicates_concepts_and_parses_informal_doses(study):
    study.load({"A": "Congestive heart failure. Her body is sore. Zocor20mg, ASA 81 od. SJS secondary to CBZ."})
    rows = {row["concept"]: row for row in study.rows("timeline", "A")}
    assert [name for name in rows if "heart" in name or "body" in name] == ["heart failure"]
    assert (rows["simvastatin"]["dose"], rows["aspirin"]["dose"]) == ("20mg", "81")
    assert rows["stevens-johnson syndrome"]["blamed"] == "carbamazepine"


def test_project_alias_overrides_lab_result_range(study):
    study.load({"low": "ANC 0.8.", "mild": "ANC 1.3.", "normal": "ANC 4.0."})
    assert {row["record_id"] for row in study.rows("query", "neutropenia")} == {"low", "mild"}
    study.run("aliases", "add", "neutropenia", "ANC = 0..0.99")
    assert {row["record_id"] for row in study.rows("query", "neutropenia")} == {"low"}
    assert "ANC = 0..0.99" in [row["alias"] for row in study.rows("aliases", "show", "neutropenia")]
    assert len(study.rows("query", "ANC")) == 3


def test_multi_record_timeline_includes_record_ids(study):
    study.load({"A": "Takes lithium.", "B": "Has asthma.", "C": "Has gout."})
    rows = study.rows("timeline", "B", "A")
    assert [(row["record_id"], row["concept"]) for row in rows] == [("B", "asthma"), ("A", "lithium")]


def test_after_operator_respects_review_decisions_on_anchor(study):
    study.load({"A": "Takes olanzapine. Has nausea.", "B": "Has nausea.", "C": "Takes olanzapine. Has nausea."})
    with closing(Project(study.root)) as project:
        for record, action in ("A", "no"), ("B", "yes"):
            event_fields = {
                "category": "medication",
                "label": "olanzapine",
                "study_code": RecordIdMap(project).get_study_code(record),
            }
            ReviewStore(project).events.append(ReviewEvent(reviewer="r", action=action, **event_fields))
    assert query_positive_ids(study, "nausea AFTER olanzapine") == ["C"]
    assert "B may count too" in study.run("query", "nausea AFTER olanzapine").stderr


def test_per_record_search_equals_full_search(loaded_study):
    with closing(Project(loaded_study.root)) as project, open_searcher(project) as searcher:
        index, stem = searcher.index, searcher.stems.__getitem__
        slots = [[stem("takes"), stem("continues")], [stem("risperidone"), stem("sertraline")]]
        per_record_matches = [
            match for record in sorted(index.records) for match in index.find_sentences(slots, (record, record))
        ]
        assert len(per_record_matches) == 5
        assert per_record_matches == index.find_sentences(slots)


def test_evidence_reflects_newly_masked_phrase(study):
    study.load({"A": "Sedation at the lighthouse annex."})
    study.run("mask", "always", "lighthouse annex")
    assert study.rows("query", "sedation")[0]["evidence"] == "Sedation at the [LISTED-1]."


def test_index_digest_depends_on_document_boundaries(study):
    def compute_digest(second_document_id):
        rows = [("A", "one", "Family history:\nDiabetes"), ("A", second_document_id, "Seizures\nAsthma")]
        study.run("import", study.write_table("notes.csv", [("record_id", "document_id", "text"), *rows]))
        study.run("clean")
        with closing(Project(study.root)) as project, open_searcher(project) as searcher:
            return searcher.index.content_digest

    assert compute_digest("one") != compute_digest("two")
