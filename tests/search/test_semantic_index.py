"""Semantic search with the real encoder, which these tests download."""

import pytest
from studies import Study

NOTES = {
    "near": "Has been emotionally detached.",
    "denied": "He is not emotionally detached.",
    "opposite": "Reports a gain in weight.",
    "drug": "Takes clonazepam.",
    "far": "The knee is swollen.",
}


@pytest.fixture(scope="module")
def encoder_directory(fetch_model):
    return fetch_model()


@pytest.fixture(scope="module")
def loaded_study(tmp_path_factory):
    return Study.create(tmp_path_factory.mktemp("meaning") / "study").load(NOTES)


def test_similar_phrase_is_matched_and_gets_assertion_status(loaded_study, encoder_directory):
    assert loaded_study.rows("query", "feeling detached") == []
    rows = loaded_study.rows(
        "query", "feeling detached", "weight loss", "clozapine", "--all", "--encoder", encoder_directory
    )
    assert {(row["record_id"], row["term"], row["positive"]) for row in rows} == {
        ("near", "feeling detached", 1),
        ("denied", "feeling detached", 0),
    }


def test_model_trained_with_encoder_predicts_with_encoder(loaded_study, encoder_directory):
    sheet = [("record_id", "label"), ("drug", "feeling detached"), ("far", "")]
    loaded_study.run("labels", "import", loaded_study.write_table("labels.csv", sheet))
    loaded_study.run("train", "--encoder", encoder_directory)
    (row,) = (row for row in loaded_study.rows("predict") if row["source"] == "model")
    assert (row["record_id"], row["match"]) == ("near", "emotionally detached")


def test_missing_encoder_error_suggests_models_fetch(loaded_study, tmp_path):
    assert (
        "clinie models fetch" in loaded_study.run("query", "feeling detached", "--encoder", tmp_path, status=2).stderr
    )
