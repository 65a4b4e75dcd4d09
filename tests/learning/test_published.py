"""Test the published models through the real CLI, in-process because torch is slow to import."""

import csv
import io
import json
import random
import re
import shutil
import sys
import zipfile
from contextlib import closing, redirect_stdout
from unittest import mock

import numpy as np
import pytest
from sklearn.linear_model import SGDClassifier
from sklearn.svm import SVC
from studies import Study
from synthetic_notes import POSITIVE_SENTENCES, build_label_rows, generate_notes
from typer.main import get_command

from clinie.cli.app import app, load_commands
from clinie.common.errors import InputError
from clinie.common.progress import ignore_progress
from clinie.labels.label import Label, LabelKey
from clinie.labels.project_labels import load_project_labels
from clinie.learning.corpus import Corpus
from clinie.learning.methods import ENSEMBLE_MODEL, PUBLISHED_MODELS, Plan, load_method
from clinie.learning.published.model import PublishedModel
from clinie.learning.serialization import to_dense
from clinie.search.session import open_search_session
from clinie.storage.project import Project

NOTES, TARGETS = generate_notes(200)
NOTES["R000"] += "\nKeeps a giraffe."
NOTES["R001"] += "\nZorblax noted."
NOTES["R002"] += "\nZorblax again."
NOTES["R199"] += "\nHas gout."
NOTES["EMPTY"] = "..."
TRAIN_IDS, TEST_IDS = list(TARGETS)[:150], list(TARGETS)[150:]
load_commands()
COMMAND = get_command(app)


def mark_requirements(cases):
    """Mark each case, a model name or an option string, with the optional modules that it needs."""
    patterns = {"gensim": r"svc|gmp|cnn|lstm|ensemble|word2vec|preset", "imblearn": r"resample|preset"}
    return [
        pytest.param(case, marks=[pytest.mark.requires(name) for name in patterns if re.search(patterns[name], case)])
        for case in cases
    ]


def run_command(study, *args):
    with redirect_stdout(io.StringIO()) as stdout:
        COMMAND.main([*map(str, args), "--project", str(study.root)], standalone_mode=False)
    return stdout.getvalue()


def get_rows(study, *args):
    return json.loads(run_command(study, *args, "--format", "json"))


def predict_test_rows(study):
    predicted_rows = [row for row in get_rows(study, "predict") if row["record_id"] in TEST_IDS]
    assert all(row["evidence"] and row["evidence"] in NOTES[row["record_id"]] for row in predicted_rows)
    return predicted_rows


def compute_f1(study):
    actual = {(row["record_id"], (row["category"], row["label"])) for row in predict_test_rows(study)}
    expected = {(record, key) for record in TEST_IDS for key in TARGETS[record]}
    return 2 * len(actual & expected) / (len(actual) + len(expected))


def read_model_files(study):
    return {path.name: path.read_bytes() for path in (study.root / "models/runs").rglob("*.*")}


@pytest.fixture(scope="module")
def template_study(tmp_path_factory):
    study = Study.create(tmp_path_factory.mktemp("published") / "study").load(NOTES)
    run_command(study, "labels", "import", study.write_table("labels.csv", build_label_rows(TARGETS, TRAIN_IDS)))
    return study


@pytest.fixture
def study(template_study, tmp_path):
    return Study(shutil.copytree(template_study.root, tmp_path / "study"))


@pytest.fixture
def corpus(study):
    with closing(Project(study.root)) as project, open_search_session(project) as searcher:
        yield Corpus(project, searcher)


@pytest.mark.parametrize("model", mark_requirements([*PUBLISHED_MODELS, ENSEMBLE_MODEL]))
def test_every_model_reaches_min_f1(study, model):
    run_command(study, "train", "--model", model)
    # The all-positive baseline scores 0.4. The LSTM underfits 150 records in its five published epochs.
    assert compute_f1(study) > (0.5 if model == "lstm" else 0.7)


@pytest.mark.parametrize(
    "options",
    mark_requirements(
        [
            "--preset published",
            "--model lr --resample smote",
            "--model lr --resample adasyn",
            "--model lr --resample centroids",
            "--model mnb --features word2vec --features tfidf --window 3",
            "--model lr --ngrams 2 --terms 200 --resample under",
            "--model lr --level sentence",
            "--model rf --level sentence --aggregate max",
            "--model svc --level sentence --aggregate noisy-or",
            "--model cnn --level sentence --supplement templates",
            "--model ensemble --member lr --member gmp",
        ]
    ),
)
def test_every_pipeline_option_reaches_min_f1(study, options):
    run_command(study, "train", *options.split())
    assert compute_f1(study) > 0.65


def train_sedation_model(study, options):
    run_command(study, "train", "--label", "sedation", *options.split())
    (path,) = (study.root / "models/runs").rglob("model.json")
    return PublishedModel.load(path.parent)


def predict_sedation_probabilities(study, options):
    train_sedation_model(study, options)
    probabilities = {row["record_id"]: row["probability"] for row in get_rows(study, "predict", "--all")}
    return np.array([probabilities[record] for record in TEST_IDS])


def capture_training_rows(study, options, estimator_class=SGDClassifier):
    """Train with `options`, and return the positive and the negative rows that `estimator_class.fit` receives."""
    with mock.patch.object(estimator_class, "fit", autospec=True, side_effect=estimator_class.fit) as fit:
        train_sedation_model(study, options)
    (_, matrix, targets), _ = fit.call_args
    rows = to_dense(matrix).round(5)
    return [list(map(tuple, rows[targets == target])) for target in (True, False)]


@pytest.mark.requires("imblearn")
def test_oversamplers_add_distinct_synthetic_positives(study):
    original_positives, original_negatives = capture_training_rows(study, "--model lr")
    synthetic_rows = []
    for resampler in "smote", "adasyn":
        positives, negatives = capture_training_rows(study, f"--model lr --resample {resampler}")
        assert negatives == original_negatives
        assert len(positives) == pytest.approx(len(negatives), rel=0.1)
        assert set(positives) > set(original_positives)
        synthetic_rows.append(set(positives))
    assert synthetic_rows[0] != synthetic_rows[1]


@pytest.mark.requires("imblearn")
@pytest.mark.parametrize(("resampler", "keeps_original_rows"), [("under", True), ("centroids", False)])
def test_undersamplers_reduce_negatives(study, resampler, keeps_original_rows):
    original_positives, original_negatives = capture_training_rows(study, "--model lr")
    positives, negatives = capture_training_rows(study, f"--model lr --resample {resampler}")
    assert sorted(positives) == sorted(original_positives)
    assert len(negatives) == len(positives) < len(original_negatives)
    assert (set(negatives) <= set(original_negatives)) == keeps_original_rows


@pytest.mark.requires("gensim", "imblearn")
def test_published_preset_fits_svc_on_supplemented_undersampled_rows(study):
    original_positives, original_negatives = capture_training_rows(study, "--model lr")
    positives, negatives = capture_training_rows(study, "--preset published", SVC)
    assert len(original_positives) < len(positives) == len(negatives) < len(original_negatives)


def test_template_supplement_adds_only_positives(study):
    original_positives, original_negatives = capture_training_rows(study, "--model lr")
    positives, negatives = capture_training_rows(study, "--model lr --supplement templates")
    assert len(positives) > len(original_positives)
    assert len(negatives) == len(original_negatives)


def test_sentence_level_trains_on_each_sentence_of_negative_records(study):
    notes = [NOTES[record] for record in TRAIN_IDS if ("event", "sedation") not in TARGETS[record]]
    assert len(capture_training_rows(study, "--model lr")[1]) == len(notes)
    _, negatives = capture_training_rows(study, "--model lr --level sentence")
    assert len(negatives) == sum(len(note.splitlines()) for note in notes)


def test_ngrams_and_terms_select_tfidf_columns(study):
    terms = train_sedation_model(study, "--model lr --ngrams 2 --terms 40").vectorizer.get_feature_names("tfidf", 2)
    assert len(terms) == 40
    assert {len(term.split()) for term in terms} == {1, 2}


@pytest.mark.requires("gensim")
def test_feature_types_are_concatenated(study):
    def count_columns(features):
        return len(capture_training_rows(study, f"--model lr {features}")[0][0])

    assert count_columns("--features word2vec") == 100
    assert count_columns("--features word2vec --features tfidf") == 100 + count_columns("")


@pytest.mark.requires("gensim")
def test_window_changes_word_vectors(study):
    default, explicit_default, narrow = (
        train_sedation_model(study, f"--model svc {window}").vectorizer.arrays["vectors"]
        for window in ("", "--window 5", "--window 1")
    )
    assert np.array_equal(default, explicit_default)
    assert not np.allclose(default, narrow, atol=0.01)


def test_aggregate_selects_how_sentence_probabilities_combine(study):
    maximum, noisy_or, vote_sum = (
        predict_sedation_probabilities(study, f"--model lr --level sentence --aggregate {aggregation}")
        for aggregation in ("max", "noisy-or", "sum")
    )
    assert (noisy_or >= maximum).all()
    assert (noisy_or > maximum).any()
    votes = (maximum >= 0.5) + maximum  # No note has two sentences about sedation.
    assert vote_sum == pytest.approx(votes / (votes + 1), abs=0.002)


@pytest.mark.requires("gensim")
def test_ensemble_averages_the_named_members(study):
    first, second = (predict_sedation_probabilities(study, f"--model {member}") for member in ("lr", "gmp"))
    assert np.abs(first - second).max() > 0.05
    ensemble = predict_sedation_probabilities(study, "--model ensemble --member lr --member gmp")
    assert ensemble == pytest.approx((first + second) / 2, abs=0.002)


@pytest.mark.parametrize("level", ["record", "sentence"])
def test_evidence_is_found_when_label_name_never_occurs(study, level):
    run_command(study, "train", "--model", "lr", "--level", level, "--label", "code purple")
    sentences = [row["evidence"] for row in predict_test_rows(study)]
    assert len(sentences) > 5
    assert all("velvet elbows" in sentence for sentence in sentences)


def test_grid_search_selects_bigrams_for_negation(study):
    notes = {f"N{n}": f"{['Not pain, cough', 'Not cough, pain'][n % 2]}. Pulse {n}." for n in range(20)}
    other = Study.create(study.root.parent / "other").load(notes)
    sheet = [("record_id", "label"), *((f"N{n}", "pain" if n % 2 else "") for n in range(16))]
    run_command(other, "labels", "import", other.write_table("pain.csv", sheet))
    run_command(other, "train", "--model", "mnb", "--grid")
    assert {row["record_id"] for row in get_rows(other, "predict") if row["source"] == "model"} == {"N17", "N19"}
    assert "ngrams 2" in json.dumps(get_rows(other, "models", "list"))


@pytest.mark.requires("gensim")
def test_network_grid_search_records_parameters(study):
    run_command(study, "train", "--model", "gmp", "--grid", "--label", "tremor")
    assert "width" in json.dumps(get_rows(study, "models", "list"))
    assert predict_test_rows(study)


@pytest.mark.parametrize("model", ["svc", "cnn"])
@pytest.mark.requires("gensim", "imblearn")
def test_shuffled_labels_score_at_chance_level(study, model):
    label_values = list(TARGETS.values())
    random.Random(1).shuffle(label_values)
    sheet = study.write_table("shuffled.csv", build_label_rows(dict(zip(TARGETS, label_values, strict=True)), TARGETS))
    run_command(study, "labels", "import", sheet, "--replace")
    options = "--model", model, "--resample", "smote", "--supplement", "templates", "--folds", 3
    (row,) = (row for row in get_rows(study, "evaluate", *options) if (row["model"], row["category"]) == (model, "all"))
    assert row["tp"] + row["fp"] + row["fn"] + row["tn"] == len(TARGETS) * len(POSITIVE_SENTENCES)
    assert row["pr_auc"] == pytest.approx(row["positives"] / (len(TARGETS) * len(POSITIVE_SENTENCES)), abs=0.05)


@pytest.mark.requires("gensim")
def test_features_are_fitted_on_training_records_only(corpus):
    codes_with_phrase = {
        record.study_code
        for record in corpus.index.records.values()
        if "velvet" in corpus.index.get_record_stems(record.id)
    }
    (label, *_) = load_project_labels(corpus.project, corpus.searcher.catalog)
    for excluded_codes in set(), codes_with_phrase:
        training_label = Label(label.key, label.positives - excluded_codes, label.labelled - excluded_codes)
        words = (
            load_method("svc")
            .fit(corpus, [training_label], [], Plan("svc"), ignore_progress)
            .model.vectorizer.vocabulary
        )
        assert ("velvet" in words) == (not excluded_codes)


@pytest.mark.parametrize("model", mark_requirements(["rf", "svc", "lstm"]))
@pytest.mark.requires("imblearn")
@pytest.mark.parametrize("level", ["record", "sentence"])
def test_fit_handles_one_positive_no_positives_and_no_records(corpus, model, level):
    labelled = set(corpus.sort_study_codes(corpus.index.by_study_code)[:20])
    labels = [Label(LabelKey("", name), set(sorted(labelled)[:n]), labelled) for name, n in (("one", 1), ("none", 0))]
    plan = Plan(model, options={"resample": "smote", "level": level})
    for requested_labels in labels, [Label(LabelKey("", "none"), set(), set())]:
        fitted = load_method(model).fit(corpus, requested_labels, [], plan, ignore_progress)
        assert not fitted.model.score(corpus, [label.key for label in requested_labels], labelled, ignore_progress)[
            "", "none"
        ]
        assert "answers no" in fitted.basis["", "none"]


def test_templates_train_label_without_positives(study):
    sheet = [("record_id", "gout"), *((record, "no") for record in TRAIN_IDS)]
    run_command(study, "labels", "import", study.write_table("gout.csv", sheet), "--replace")
    run_command(study, "train", "--model", "lr", "--level", "sentence", "--supplement", "random")
    assert [(row["record_id"], row["evidence"]) for row in get_rows(study, "predict")] == [("R199", "Has gout.")]


def test_target_recall_is_reached(study):
    run_command(study, "train", "--model", "rf", "--label", "sedation", "--recall", 0.95)
    expected = {record for record in TEST_IDS if ("event", "sedation") in TARGETS[record]}
    actual = {row["record_id"] for row in predict_test_rows(study)}
    assert len(expected - actual) <= 1
    assert len(actual) < len(TEST_IDS) * 0.7


@pytest.mark.requires("gensim", "imblearn")
def test_model_is_deterministic_portable_and_omits_rare_words(study, tmp_path):
    options = "--model", "ensemble", "--member", "rf", "--member", "svc", "--member", "lstm", "--resample", "under"
    run_command(study, "train", *options)
    second_study = Study.create(tmp_path / "twin").load(NOTES)
    run_command(
        second_study, "labels", "import", second_study.write_table("labels.csv", build_label_rows(TARGETS, TRAIN_IDS))
    )
    second_study.run("train", *options)
    assert read_model_files(second_study) == read_model_files(study)
    words = json.loads(read_model_files(study)["model.json"])["words"]
    assert "velvet" in words
    assert {"giraffe", "zorblax"}.isdisjoint(words)
    run_command(study, "models", "export", tmp_path / "models.zip")
    shutil.rmtree(second_study.root / "models")
    run_command(second_study, "models", "import", tmp_path / "models.zip")
    assert get_rows(second_study, "predict", "--all") == get_rows(study, "predict", "--all")


def test_corrupt_or_pickled_arrays_are_rejected(study, tmp_path):
    run_command(study, "train", "--model", "mnb")
    (path,) = (study.root / "models").rglob("*.npz")
    original_bytes = path.read_bytes()
    np.savez(pickled := io.BytesIO(), directions=np.array([{}], object))
    assert zipfile.is_zipfile(pickled)
    for content in b"", original_bytes[:200], pickled.getvalue():
        path.write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            run_command(study, "predict")


def read_csv(directory, name):
    with (directory / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.requires("gensim")
def test_features_command_writes_tables(study, tmp_path):
    (text := tmp_path / "text.txt").write_text("velvet elbows ache\ntremor asthma lithium\n" * 50)
    (pretrained := tmp_path / "glove.txt").write_text("velvet 3 4\ndog 0 2\n")
    run_command(study, "features", tmp_path / "out", "--vectors-from", text, "--pretrained", pretrained)
    tfidf, means, labels = (read_csv(tmp_path / "out", name) for name in ("tfidf", "word2vec", "labels"))
    assert len(tfidf) == len(means) == len(labels) == len(NOTES)
    assert sum(row["event:tremor"] == "" for row in labels) == len(NOTES) - len(TRAIN_IDS)
    for terms, label_values in zip(tfidf, labels, strict=True):
        if label_values["event:tremor"]:
            assert (float(terms["fine tremor"]) > 0) == (label_values["event:tremor"] == "1")
    vectors = {row.pop("word"): list(map(float, row.values())) for row in read_csv(tmp_path / "out", "word_vectors")}
    assert vectors["velvet"][100:] == [0.6, 0.8]
    assert any(vectors["velvet"][:100])
    assert vectors["dog"] == [0] * 101 + [1]
    with pytest.raises(InputError, match="not a complete vector file"):
        run_command(study, "features", "--pretrained", text)


def test_pos_features_are_exported_and_trainable(study, tmp_path, monkeypatch):
    """NLTK's weights are a separate download, so train a small tagger and save it in the same format."""
    import nltk

    from clinie.learning.published.pos_tags import _load_tagger

    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    _load_tagger.cache_clear()
    with pytest.raises(InputError, match="averaged_perceptron_tagger_eng"):
        run_command(study, "train", "--model", "lr", "--features", "pos")
    tagger = nltk.tag.PerceptronTagger(load=False)
    tagger.train([[("Pulse", "NN"), ("70", "CD")], [("Reports", "VBZ"), ("sedation", "NN")]] * 30)
    (directory := tmp_path / "taggers/averaged_perceptron_tagger_eng").mkdir(parents=True)
    parts = {"weights": tagger.model.weights, "tagdict": tagger.tagdict, "classes": list(tagger.classes)}
    for name, part in parts.items():
        (directory / f"averaged_perceptron_tagger_eng.{name}.json").write_text(json.dumps(part))
    run_command(study, "features", tmp_path / "out", "--features", "pos")
    tag_frequencies = [{tag: float(row[tag]) for tag in list(row)[1:]} for row in read_csv(tmp_path / "out", "pos")]
    assert len(tag_frequencies[0]) == 36
    assert sum(row["NN"] > 0 and sum(row.values()) == pytest.approx(1, abs=1e-4) for row in tag_frequencies) == len(
        TARGETS
    )
    run_command(study, "train", "--model", "lr", "--features", "pos", "--features", "tfidf")
    _load_tagger.cache_clear()
    assert compute_f1(study) > 0.7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--resample under", "--resample is for the published models"),
        ("--model lr --window 3", "--window needs --features word2vec"),
        ("--model lr --aggregate max", "--aggregate needs --level sentence"),
        ("--model cnn --features tfidf", "--features needs a model other than"),
        ("--model ensemble --member default", 'no member "default"'),
        ("--model lr --meaning", "Only the default model"),
        pytest.param(
            "--model svc --vectors-from supplement", "There is no supplement", marks=pytest.mark.requires("gensim")
        ),
        pytest.param("--model svc --vectors-from nowhere.txt", "not a text file", marks=pytest.mark.requires("gensim")),
    ],
)
def test_inapplicable_options_are_rejected(study, options, message):
    with pytest.raises(InputError, match=message):
        run_command(study, "train", *options.split())


def test_missing_extra_is_named_in_error(study, monkeypatch):
    monkeypatch.setitem(sys.modules, "imblearn", None)
    with pytest.raises(InputError, match="`published` extra"):
        run_command(study, "train", "--model", "lr", "--resample", "under")


@pytest.mark.parametrize("command", ["train --model svc", "evaluate --model gmp", "features --features word2vec"])
def test_word2vec_without_gensim_names_the_install_command(study, monkeypatch, command):
    monkeypatch.setitem(sys.modules, "gensim.models", None)
    with pytest.raises(InputError, match=r"`micromamba env create -f environment\.yml`"):
        run_command(study, *command.split())
