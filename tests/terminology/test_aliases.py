import pytest


@pytest.fixture
def loaded_study(study):
    return study.load(
        {
            "A": "Looks snowed this morning.",
            "B": "Feels groggy.",
            "C": "Not snowed today.",
            "D": "Takes risperidone (zentrelix) at night.",
            "E": "No side effects from zentrelix.",
        }
    )


def query_record_ids(study, term):
    return sorted(row["record_id"] for row in study.rows("query", term))


def test_alias_edits_apply_to_all_concept_names(loaded_study):
    loaded_study.run("aliases", "add", "sedation", "snowed")
    loaded_study.run("aliases", "remove", "somnolence", "groggy")
    assert query_record_ids(loaded_study, "sedation") == query_record_ids(loaded_study, "drowsy") == ["A"]
    source_by_alias = {row["alias"]: row["source"] for row in loaded_study.rows("aliases", "show", "sedation")}
    assert source_by_alias["snowed"] == "added by the user"
    assert "groggy" not in source_by_alias
    loaded_study.run("aliases", "add", "sedation", "groggy")
    assert query_record_ids(loaded_study, "sedation") == ["A", "B"]


def test_new_medication_alias_uses_medication_rules(loaded_study):
    loaded_study.run("aliases", "add", "studydrug", "zentrelix", "--category", "medication")
    assert query_record_ids(loaded_study, "studydrug") == ["D", "E"]


def test_suggest_finds_alias_in_text_without_adding_it(loaded_study):
    (row,) = loaded_study.rows("aliases", "suggest", "risperidone")
    assert (row["alias"], row["new_records"]) == ("zentrelix", 1)
    assert query_record_ids(loaded_study, "risperidone") == ["D"]


def test_removing_unknown_alias_suggests_closest(loaded_study):
    assert 'Did you mean "groggy"' in loaded_study.run("aliases", "remove", "sedation", "grogy", status=2).stderr


def test_alias_with_too_many_expansions_is_rejected(study):
    study.load({"A": "Feels groggy."})
    (study.root / "lexicons").mkdir(exist_ok=True)
    (study.root / "lexicons/aliases.tsv").write_text("event\tsedation\t0.9\t" + "a/b " * 40 + "\n", "utf-8")
    assert "line 1" in study.run("query", "sedation", status=2).stderr
