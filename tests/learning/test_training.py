import json
import random
import re
import shutil
import zipfile
from contextlib import closing

import pytest
from studies import Study
from synthetic_notes import POSITIVE_SENTENCES, build_label_rows, generate_notes

from clinie.learning.corpus import Corpus
from clinie.learning.methods import Plan
from clinie.learning.thresholds import compute_recall_threshold, count_required_positives
from clinie.learning.training import train_labels
from clinie.query.predictor import LabelPredictor
from clinie.query.runner import QueryOptions, QueryRunner
from clinie.search.query_parser import parse_query
from clinie.search.session import open_search_session
from clinie.storage.project import Project

NOTES, TARGETS = generate_notes(160)
LABELLED_IDS, UNLABELLED_IDS = list(NOTES)[:120], list(NOTES)[120:]


def create_trained_study(root, order=list):
    study = Study.create(root).load(dict(order(NOTES.items())))
    study.run("labels", "import", study.write_table("labels.csv", build_label_rows(TARGETS, LABELLED_IDS)))
    study.run("train")
    return study


@pytest.fixture(scope="module")
def trained_study(tmp_path_factory):
    return create_trained_study(tmp_path_factory.mktemp("training") / "study")


@pytest.fixture
def study_copy(trained_study, tmp_path):
    return Study(shutil.copytree(trained_study.root, tmp_path / "copy"))


def get_predicted_labels(rows, record_ids):
    return {(row["record_id"], row["category"], row["label"]) for row in rows if row["record_id"] in record_ids}


def test_unlabelled_records_get_predictions_with_evidence(trained_study):
    rows = trained_study.rows("predict")
    assert get_predicted_labels(rows, UNLABELLED_IDS) == {
        (record_id, *key) for record_id in UNLABELLED_IDS for key in TARGETS[record_id]
    }
    assert list(rows[0])[:5] == ["record_id", "category", "label", "probability", "positive"]
    for row in rows:
        assert row["evidence"] in POSITIVE_SENTENCES[row["category"], row["label"]]
        assert (row["page"], row["source"]) == (1, "model" if row["record_id"] in UNLABELLED_IDS else "label")


def test_all_flag_gives_row_per_record_and_label(trained_study):
    assert len(trained_study.rows("predict", "--all")) == len(NOTES) * len(POSITIVE_SENTENCES)


def test_query_uses_learned_phrase(trained_study):
    positive_ids = {row["record_id"] for row in trained_study.rows("query", "code purple")}
    assert positive_ids == {record_id for record_id, keys in TARGETS.items() if ("event", "code purple") in keys}


def test_merely_cooccurring_word_is_not_learned_as_alias(trained_study):
    assert "learned" not in {row["relation"] for row in trained_study.rows("aliases", "show", "asthma")}


def test_training_is_deterministic_across_projects(trained_study, tmp_path):
    other = create_trained_study(tmp_path / "other", order=reversed)
    assert (other.root / "models/index.json").read_bytes() == (trained_study.root / "models/index.json").read_bytes()


def test_training_one_label_leaves_others_unchanged(study_copy):
    def predict_other_labels():
        return [row for row in study_copy.rows("predict", "--all") if row["label"] not in ("tremor", "tinnitus")]

    before = predict_other_labels()
    stderr = study_copy.run("train", "--label", "Tremor", "--label", "tinnitus", "--seed", "3").stderr
    assert "tinnitus (event). It rests on: no positive record" in stderr
    assert predict_other_labels() == before
    assert {row["label"]: row["seed"] for row in study_copy.rows("models", "list") if row["seed"]} == {
        "tremor": 3,
        "tinnitus": 3,
    }


def test_training_works_with_one_positive(study):
    study.load({"A": "Takes Risperdal.", "B": "Feels well.", "C": "On risperidone.", "D": "Never took risperidone."})
    study.run("labels", "import", study.write_table("labels.csv", [("id", "risperidone"), ("A", 1), ("B", 0)]))
    assert "1 positive" in study.run("train", "--label", "risperidone").stderr
    assert sorted(row["record_id"] for row in study.rows("predict")) == ["A", "C"]


def test_stale_model_is_reported_until_run_retrains_it(study_copy):
    study_copy.run(
        "labels", "import", study_copy.write_table("more.csv", [("id", "event: tremor"), (UNLABELLED_IDS[0], 1)])
    )
    assert "models of tremor are stale" in study_copy.run("predict").stderr
    assert "stale: tremor" in study_copy.run("status").stdout
    assert "Trained tremor" in study_copy.run("run").stderr
    assert {row["state"] for row in study_copy.rows("models", "list")} == {"current"}
    assert "Trained" not in study_copy.run("run").stderr


def test_recall_guarantee_requires_enough_positives(study_copy):
    assert "Thresholds of 5 labels give a recall of 0.9" in study_copy.run("train", "--recall", "0.9").stderr
    assert "and it takes 99" in study_copy.run("train", "--label", "tremor", "--recall", "0.99").stderr
    assert "0.95" in study_copy.run("train", "--recall", "95", status=2).stderr


def test_recall_threshold_meets_target_in_expectation():
    rng = random.Random(0)
    assert count_required_positives(0.95) == 19
    assert compute_recall_threshold([0.5] * 18, 0.95) is None
    # Probabilities are uniform here, so a threshold of t misses a fraction t of the positives.
    miss_rates = [compute_recall_threshold([rng.random() for _ in range(39)], 0.95) for _ in range(2000)]
    assert sum(miss_rates) / len(miss_rates) == pytest.approx(0.05, abs=0.003)


def test_exported_model_has_no_patient_text_and_imports(trained_study, study, tmp_path):
    trained_study.run("models", "export", tmp_path / "models.zip")
    with zipfile.ZipFile(tmp_path / "models.zip") as archive:
        archive_text = b"".join(map(archive.read, archive.namelist())).decode()
    study_codes = [path.stem for path in (trained_study.root / "clean").iterdir()]
    assert [
        text for text in (*NOTES, *study_codes, "Describes velvet elbows", "walks the dog") if text in archive_text
    ] == []
    study.load({"X": "Describes velvet elbows.", "Y": "No tremor."})
    study.run("models", "import", tmp_path / "models.zip")
    assert get_predicted_labels(study.rows("predict"), "XY") == {("X", "event", "code purple")}


def test_single_record_word_is_excluded_from_model(study):
    study.load({**dict(list(NOTES.items())[:40]), "X": "Keeps a rare ocelot. Seen with zorblattish."})
    rows = [("id", "label"), ("X", "pet"), *((record_id, "") for record_id in LABELLED_IDS[:40])]
    study.run("labels", "import", study.write_table("labels.csv", rows))
    study.run("train")
    stored = "".join(path.read_text() for path in (study.root / "models").rglob("*.json"))
    assert json.loads((study.root / "models/index.json").read_text())["labels"][0]["name"] == "pet"
    assert "ocelot" not in stored
    assert "zorblatt" not in stored


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["train", "--label", "sedaton"], 'Did you mean "sedation"?'),
        (["train", "--model", "defualt"], 'Did you mean "default"?'),
        (["predict", "--label", "nausea"], "clinie query"),
        (["models", "import", "clinie.toml"], "Nothing was imported"),
    ],
)
def test_invalid_usage_exits_2(trained_study, args, message):
    assert message in trained_study.run(*args, status=2).stderr


def test_corrupt_model_error_suggests_retraining(study_copy):
    next((study_copy.root / "models/runs").rglob("model.json")).write_text("{")
    assert "Run `clinie train` again" in study_copy.run("predict", status=2).stderr


def test_model_without_feature_schema_version_is_version_1(study_copy):
    expected_rows, path = study_copy.rows("predict"), next((study_copy.root / "models/runs").rglob("model.json"))
    model = json.loads(path.read_bytes())
    assert model.pop("feature_schema_version") == 1
    path.write_text(json.dumps(model))
    shutil.rmtree(study_copy.root / "cache")
    assert study_copy.rows("predict") == expected_rows


def test_unknown_feature_schema_version_is_refused(study_copy):
    next((study_copy.root / "models/runs").rglob("model.json")).write_text('{"feature_schema_version": 99}')
    assert "version 99; expected 1. Run `clinie train` again" in study_copy.run("predict", status=2).stderr


@pytest.fixture
def small_partitions(monkeypatch):
    monkeypatch.setattr("clinie.learning.corpus._MAX_PARTITION_COST", 3e5)
    monkeypatch.setattr("clinie.learning.default.method._MIN_PARALLEL_PAIRS", 1)


@pytest.mark.parametrize("options", [(), ("--all",)])
def test_partitioned_scoring_gives_same_predictions(trained_study, monkeypatch, options):
    monkeypatch.setattr("clinie.learning.corpus._MAX_PARTITION_COST", 4e6)
    with closing(Project(trained_study.root)) as project, open_search_session(project) as searcher:
        predictor = LabelPredictor(corpus := Corpus(project, searcher))
        rows = list(predictor.iter_rows(negatives=bool(options)))
        assert len(corpus.partition_records(searcher.index.records, 100)) > 2
    assert rows == trained_study.rows("predict", *options)


def test_partitioned_training_gives_same_model(trained_study, study_copy, small_partitions):
    shutil.rmtree(study_copy.root / "models")
    with closing(Project(study_copy.root)) as project:
        train_labels(project)
    assert (study_copy.root / "models/index.json").read_bytes() == (
        trained_study.root / "models/index.json"
    ).read_bytes()


def test_training_samples_records_above_mention_limit(study_copy, small_partitions, monkeypatch):
    monkeypatch.setattr("clinie.learning.default.sampling.MAX_MENTIONS", 100)
    monkeypatch.setattr("clinie.learning.default.sampling._PROBE_FRACTION", 0.3)
    with closing(Project(study_copy.root)) as project:
        report = train_labels(project, plan=Plan(recall=0.9), jobs=0)
    assert not report.unmet_recall
    assert all(30 < int(re.search(r"in a random (\d+) of", label.basis)[1]) < 90 for label in report.labels)
    assert get_predicted_labels(study_copy.rows("predict"), UNLABELLED_IDS) >= {
        (record_id, *key) for record_id in UNLABELLED_IDS for key in TARGETS[record_id]
    }


def test_partitioned_query_reads_consistent_snapshot(study_copy, monkeypatch):
    monkeypatch.setattr("clinie.search.query_evaluator._MAX_SERIAL_RECORDS", 1)
    monkeypatch.setattr("clinie.search.query_evaluator._SENTENCES_PER_PARTITION", 20)
    expected = study_copy.rows("query", "sedation", "--all")
    with closing(Project(study_copy.root)) as project, open_search_session(project) as searcher:
        query = QueryRunner(project, searcher, QueryOptions(negatives=True))

        def query_rows():
            return list(query.iter_rows(query.run_queries([parse_query("sedation")])))

        assert query_rows() == expected
        study_copy.load(dict.fromkeys(NOTES, "Nothing to report."))
        assert query_rows() == expected
