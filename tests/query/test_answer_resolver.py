"""Every command, the API and the review page give one answer. All patients are fictional."""

import csv
import random
import shutil
from contextlib import closing

import pytest
from studies import Study, write_csv

from clinie import api
from clinie.labels.label import LabelKey
from clinie.review.controller import ReviewController
from clinie.review.requests import ReviewRequest
from clinie.storage.project import Project
from clinie.storage.record_id_map import RecordIdMap

CATEGORIES = {"tremor": "event", "akathisia": "event", "risperidone": "medication"}
RECORD_IDS = [f"R{index:02}" for index in range(20)]
EXPRESSIONS = {
    "tremor AND risperidone": lambda has: has["tremor"] and has["risperidone"],
    "akathisia NOT risperidone": lambda has: has["akathisia"] and not has["risperidone"],
    "tremor OR akathisia AND risperidone": lambda has: has["tremor"] or (has["akathisia"] and has["risperidone"]),
    "NOT tremor": lambda has: not has["tremor"],
}
TIMED_EXPRESSION = "akathisia AFTER risperidone"


@pytest.fixture(scope="module")
def base_study(tmp_path_factory):
    """Return a cleaned study, and the month in which each record's text affirms each term."""
    generator, notes, affirmed_months = random.Random(0), [("record_id", "date", "text")], {}
    for index, record_id in enumerate(RECORD_IDS):
        notes.append((record_id, "2020-01-15", f"Walks for {index + 10} minutes a day."))
        for term, month in zip(CATEGORIES, generator.sample(range(2, 9), 3), strict=True):
            verb = "Takes" if term == "risperidone" else "Has"
            text = generator.choice([f"{verb} {term}.", f"{verb} {term}.", f"Never had {term}.", "Seen in clinic."])
            notes.append((record_id, f"2020-{month:02}-15", text))
            if text.startswith(verb):
                affirmed_months[record_id, term] = month
    study = Study.create(tmp_path_factory.mktemp("resolver") / "study")
    study.run("import", study.write_table("notes.csv", notes))
    study.run("clean")
    return study, affirmed_months


@pytest.fixture
def copied_study(base_study, tmp_path):
    return Study(shutil.copytree(base_study[0].root, tmp_path / "study"))


@pytest.fixture
def open_review(copied_study):
    with closing(Project(copied_study.root)) as project:
        controller = ReviewController(project, "Fictional Reviewer", 0.95)

        def post_action(action, key=("", ""), record_id=None, **fields):
            study_code = RecordIdMap(project).get_study_code(record_id) if record_id else ""
            return controller.handle_request(action, ReviewRequest(*key, study_code=study_code, **fields))

        with closing(controller):
            yield post_action


def get_positives(rows):
    return {row["record_id"]: row["source"] for row in rows if row["positive"]}


def import_unmentioned_positive(study, affirmed_months, term):
    """Label `term` as positive in a record whose text affirms risperidone but not `term`, and return its id."""
    record_id = next(
        each for each in RECORD_IDS if (each, "risperidone") in affirmed_months and (each, term) not in affirmed_months
    )
    study.run("labels", "import", study.write_table("a.csv", [("id", term), (record_id, "yes")]))
    return record_id


def export_states(study, directory, *labels):
    api.Study(study.root).export("csv", directory, *labels, identified=True)
    with (directory / "patients.csv").open(encoding="utf-8-sig") as file:
        (_, *headings), *rows = csv.reader(file)
    return [(heading, {row[0]: row[column] for row in rows}) for column, heading in enumerate(headings, 1)]


@pytest.mark.parametrize("seed", range(6))
def test_all_interfaces_agree_with_the_precedence(base_study, copied_study, open_review, tmp_path, seed):
    generator, study, affirmed_months = random.Random(seed), api.Study(copied_study.root), base_study[1]
    expected = {
        (record_id, term): ((record_id, term) in affirmed_months, "text")
        for record_id in RECORD_IDS
        for term in CATEGORIES
    }
    sheet = {
        record_id: [expected[record_id, term][0] != (generator.random() < 0.3) for term in CATEGORIES]
        for record_id in generator.sample(RECORD_IDS, 10)
    }
    header = ["record_id", *(f"{category}: {term}" if seed % 2 else term for term, category in CATEGORIES.items())]
    rows = ([record_id, *map(int, answers)] for record_id, answers in sheet.items())
    study.import_labels(write_csv(tmp_path / "sheet.csv", [header, *rows]))
    trained_terms = generator.sample(list(CATEGORIES), seed % 3)
    for model in study.train(*trained_terms, model="default" if seed < 3 else "lr").labels if trained_terms else ():
        for row in study.predict(model.name, negatives=True):
            expected[row["record_id"], model.name] = row["probability"] >= model.threshold, "model"
    for record_id, answers in sheet.items():
        expected |= {(record_id, term): (answer, "label") for term, answer in zip(CATEGORIES, answers, strict=True)}
    for record_id, term in generator.sample(sorted(expected), 8):
        label, is_positive = open_review("search", text=term)["label"], generator.random() < 0.5
        open_review("decide", (label["category"], term), record_id, reply="yes" if is_positive else "no")
        expected[record_id, term] = is_positive, "review"

    texts = [*CATEGORIES, *EXPRESSIONS, TIMED_EXPRESSION]
    exported = export_states(copied_study, tmp_path / "export", *texts)
    assert [heading for heading, _ in exported] == texts
    for text, states in exported:
        positives = get_positives(study.query(text))
        answers = {record_id: {term: expected[record_id, term][0] for term in CATEGORIES} for record_id in RECORD_IDS}
        if text in CATEGORIES:
            assert positives == {each: expected[each, text][1] for each in RECORD_IDS if answers[each][text]}
            text_positives = {record_id: "text" for record_id, term in affirmed_months if term == text}
            assert get_positives(study.query(text, source="text")) == text_positives
        elif text in EXPRESSIONS:
            assert positives.keys() == {each for each in RECORD_IDS if EXPRESSIONS[text](answers[each])}
        else:
            assert positives.keys() == {
                each
                for each in RECORD_IDS
                if answers[each]["akathisia"]
                and answers[each]["risperidone"]
                and affirmed_months.get((each, "akathisia"), 0) > affirmed_months.get((each, "risperidone"), 99)
            }
        assert {record_id: state for record_id, state in states.items() if state in ("confirmed", "predicted")} == {
            record_id: "confirmed" if source in ("label", "review") else "predicted"
            for record_id, source in positives.items()
        }
        if text in trained_terms or text not in CATEGORIES:
            assert get_positives(study.predict(text)) == positives
        progress = open_review("search", text=text)["label"]
        assert progress["confirmed"] + progress["waiting"] == len(positives)


def test_query_follows_the_sheet_and_counts_overruled_records(study):
    study.load({"A": "Has a tremor.", "B": "Seen in clinic.", "C": "Has a tremor in one hand.", "D": "No tremor."})
    study.run("labels", "import", study.write_table("labels.csv", [("record_id", "tremor"), ("A", "no"), ("B", "yes")]))
    assert get_positives(study.rows("query", "tremor")) == {"B": "label", "C": "text"}
    result = study.run("query", "tremor")
    assert "overrule the text in 2 records: 1 made negative, 1 made positive (--source text)" in result.stderr
    assert "1 overruled" in result.stdout
    assert get_positives(study.rows("query", "tremor", "--source", "text")) == {"A": "text", "C": "text"}
    assert "overrule" not in study.run("query", "tremor", "--source", "text").stderr


def test_sheet_positive_without_a_dated_mention_is_reported(copied_study, base_study):
    record_id = import_unmentioned_positive(copied_study, base_study[1], "akathisia")
    result = copied_study.run("query", TIMED_EXPRESSION, "--format", "csv")
    assert record_id not in result.stdout
    assert f"{record_id} may count too" in result.stderr
    messages = copied_study.run("export", "--to", "csv", "out", "--label", TIMED_EXPRESSION).stderr
    assert "1 negative record may count too" in messages


@pytest.mark.parametrize("options", [["--replace"], []], ids=["replaced", "added"])
def test_sheet_without_categories_keeps_the_label_identity(study, tmp_path, options):
    study.load({"A": "Has a tremor.", "B": "No tremor.", "C": "Has a fine tremor."})
    first_sheet = [("record_id", "category", "label"), ("A", "event", "tremor"), ("B", "", "")]
    study.run("labels", "import", study.write_table("first.csv", first_sheet))
    study.run("train")
    second_sheet = [("record_id", "label"), ("A", ""), ("B", "tremor")]
    study.run("labels", "import", study.write_table("second.csv", second_sheet), *options)
    assert [row["state"] for row in study.rows("models", "list")] == ["labels or labelled records changed"]
    for _ in "stale", "retrained":
        states = {"A": "rejected", "B": "confirmed", "C": "predicted"}
        assert export_states(study, tmp_path / "export") == [("tremor", states)]
        assert get_positives(study.rows("predict")) == {"B": "label", "C": "model"}
        study.run("run")
    assert len(study.rows("models", "list")) == 1


def test_reviewed_expression_overrules_its_terms_and_is_never_trained(copied_study, open_review):
    study = api.Study(copied_study.root)
    rejected_id, *other_ids = get_positives(study.query(TIMED_EXPRESSION))
    view = open_review("search", text="Who had akathisia after risperidone?")
    key = LabelKey(view["label"]["category"], view["label"]["label"])
    assert key == ("query", TIMED_EXPRESSION)
    assert view["item"]["mentions"][0]["parts"][1] == "akathisia"
    open_review("decide", key, rejected_id, reply="no")
    study.run()
    assert copied_study.run("models", "list", "--format", "csv", status=None).stdout.count("akathisia") == 0
    assert list(get_positives(study.query("akathisia", after="risperidone"))) == other_ids
    assert rejected_id in get_positives(study.query("akathisia"))
    with pytest.raises(api.InputError, match="query expression"):
        study.train(TIMED_EXPRESSION)


@pytest.mark.parametrize("command", ["query", "predict --label", "export --to csv out --label"])
@pytest.mark.parametrize("expression", ["tremor AND", "tremor AFTER lithium NOT sertraline"])
def test_malformed_expression_is_refused_everywhere(copied_study, command, expression):
    assert "lacks a term" in copied_study.run(*command.split(), expression, status=2).stderr


def test_label_is_not_used_for_the_opposite_sign(study):
    study.load({"A": "Seen in clinic.", "B": "Seen again."})
    study.run("labels", "import", study.write_table("labels.csv", [("record_id", "label"), ("A", "ER+"), ("B", "")]))
    assert get_positives(study.rows("query", "er+")) == {"A": "label"}
    assert study.rows("query", "ER-") == []


@pytest.mark.parametrize("export_format", ["omop", "brat", "xlsx", "redcap", "methods"])
def test_expression_is_exported_in_every_format(copied_study, tmp_path, export_format):
    study, path = api.Study(copied_study.root), tmp_path / "output"
    assert study.export(export_format, path, TIMED_EXPRESSION)[0].startswith("Wrote")
    if export_format == "omop":
        with (path / "NOTE_NLP.csv").open(encoding="utf-8") as file:
            affirmed_count = sum(row["term_exists"] == "Y" for row in csv.DictReader(file))
        assert affirmed_count == len(study.query(TIMED_EXPRESSION)) > 0


@pytest.fixture
def import_sheet(study):
    return lambda *rows: api.Study(study.root).import_labels(study.write_table("labels.csv", rows))


@pytest.mark.parametrize("term", ["event:tremor", "Event: Tremor"])
def test_category_prefix_selects_one_label_and_keeps_the_text_answer(study, import_sheet, term):
    study.load({"A": "Has a tremor.", "B": "Has a fine tremor.", "C": "Seen in clinic."})
    import_sheet(("record_id", "event: Tremor", "condition: tremor"), ("A", 0, 0), ("B", 1, 0), ("C", 0, 1))
    query = api.Study(study.root).query
    assert get_positives(query(term)) == {"B": "label"}
    assert get_positives(query(term, source="text")) == {"A": "text", "B": "text"}
    assert get_positives(query("tremor")) == get_positives(query("Tremor")) == {"B": "label", "C": "label"}


def test_term_names_a_label_by_spelling_or_brand_but_not_with_another_dose(study, import_sheet):
    study.load({"A": "Takes lithium 900 mg.", "B": "Seen in clinic."})
    import_sheet(("record_id", "lithium 300 mg", "weightgain", "sertraline"), ("A", 0, 0, 0), ("B", 1, 1, 1))
    query = api.Study(study.root).query
    assert get_positives(query("lithium")) == get_positives(query("lithium 900 mg")) == {"A": "text"}
    assert get_positives(query("weight gain")) == get_positives(query("Zoloft")) == {"B": "label"}
    assert '"Zoloft" is answered as the label sertraline' in study.run("query", "Zoloft").stderr


def test_undated_yes_still_excludes_under_a_date_filter(copied_study, base_study):
    record_id = import_unmentioned_positive(copied_study, base_study[1], "tremor")
    result = copied_study.run("query", "risperidone NOT tremor", "--since", "2000-01-01", "--format", "csv")
    assert result.stdout.count("\n") > 1
    assert record_id not in result.stdout
    assert f"{record_id} may count too" in result.stderr


def test_rejected_expression_stays_rejected_in_any_spelling_and_period(copied_study, open_review):
    query = api.Study(copied_study.root).query
    rejected_id, *other_ids = sorted(get_positives(query("tremor AND risperidone")))
    open_review("decide", ("query", "tremor AND risperidone"), rejected_id, reply="no")
    for options in {}, {"since": "2000-01-01"}, {"within": 365}:
        assert sorted(get_positives(query("Risperdal AND tremors", **options))) == other_ids != []


def test_exported_question_keeps_the_case_of_abbreviations(study, tmp_path):
    study.load({"A": "Will add lithium. Has HTN.", "B": "Diagnosed with ADD in school. Has HTN."})
    question = "Who had ADD and HTN?"
    assert list(get_positives(api.Study(study.root).query(question))) == ["B"]
    assert export_states(study, tmp_path / "export", question) == [
        ("ADD AND HTN", {"A": "only mentioned", "B": "predicted"})
    ]
