import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from clinie.learning.published import classifiers, tfidf
from clinie.learning.published.aggregation import aggregate_probabilities
from clinie.learning.published.packing import pack_classifiers, unpack_classifiers
from clinie.learning.published.preprocessing import PassageTokenizer
from clinie.learning.published.resampling import resample_classes
from clinie.learning.published.training_sets import EXTERNAL_RECORD, LabelTrainingSet
from clinie.text.tokenizer import generalize_token

WORDS = ["cough", "fever", "no", "pain"]


def test_token_normalization():
    tokens = "[NAME-3]", "[PLACE-1]", "[DATE-12]", "250", "Sedated"
    assert list(map(generalize_token, tokens)) == ["name", "name", "digits", "digits", "sedated"]


@given(st.lists(st.lists(st.sampled_from(WORDS), max_size=8).map(" ".join), max_size=6), st.integers(1, 3))
def test_tfidf_matches_scikit_learn(texts, max_ngram):
    texts, preprocessor = [*texts, "pain", "pain"], PassageTokenizer("en")
    batch = preprocessor.build_batch([preprocessor.encode_passage([text]) for text in texts], WORDS)
    terms, idf = tfidf.fit_terms(batch, max_ngram, 1000, ())
    actual_weights = dict(
        zip(
            (tfidf.decode_ngram(int(term), WORDS) for term in terms),
            tfidf.compute_tfidf(batch, terms, idf).toarray().T,
            strict=True,
        )
    )
    reference_vectorizer = TfidfVectorizer(ngram_range=(1, max_ngram), min_df=2)
    matrix = reference_vectorizer.fit_transform(texts).toarray()
    assert actual_weights.keys() == reference_vectorizer.vocabulary_.keys()
    assert all(
        np.allclose(actual_weights[term], matrix[:, column])
        for term, column in reference_vectorizer.vocabulary_.items()
    )


@pytest.mark.parametrize("name", ["smote", "adasyn", "centroids", "under"])
@pytest.mark.parametrize("positive_count", [1, 2, 8, 29])
@pytest.mark.parametrize("to_matrix", [np.asarray, sparse.csr_array])
@pytest.mark.requires("imblearn")
def test_resamplers_balance_classes(name, positive_count, to_matrix):
    targets = np.arange(30) < positive_count
    matrix = (np.random.RandomState(0).rand(30, 4) + 10 * targets[:, None]).astype(np.float32)
    matrix, targets = resample_classes(name, to_matrix(matrix), targets, 0)
    assert abs(targets.mean() - 0.5) < 0.1
    assert (len(targets) > 30) == (name in ("smote", "adasyn"))
    assert np.array_equal(np.ravel(matrix.sum(axis=1)) > 20, targets)


def test_sentence_probability_aggregation():
    probabilities = np.array([[0.4, 0.4, 0.1], [1, 0.1, 0.1], [0.5, 0.6, 0]], np.float32)
    assert aggregate_probabilities("max", probabilities, 0) == pytest.approx([0.4, 1, 0.6], abs=1e-5)
    assert aggregate_probabilities("noisy-or", probabilities, 0) == pytest.approx([0.676, 1, 0.8], abs=1e-5)
    assert list(aggregate_probabilities("sum", probabilities, 0) >= 0.5) == [False, True, True]
    assert list(aggregate_probabilities("sum", probabilities, 1) >= 0.5) == [False, False, True]


@given(st.lists(st.integers(EXTERNAL_RECORD, 12), min_size=1, max_size=40))
def test_folds_group_by_record_and_exclude_supplement_rows(records):
    records = np.array(records)
    folds = classifiers.assign_folds(records, records % 3 == 2, 0)
    assert np.array_equal(folds == EXTERNAL_RECORD, records == EXTERNAL_RECORD)
    assert len(set(zip(records, folds, strict=True))) == len(set(records))


def test_parallel_fitting_and_packing_preserve_probabilities(monkeypatch):
    matrix = np.random.RandomState(0).rand(40, 5).astype(np.float32)
    training_sets = [LabelTrainingSet(np.arange(n, 40), matrix[n:, n] > 0.6, np.arange(n, 40)) for n in range(5)]
    task = classifiers.ClassifierTrainingTask(
        "svc", [{"ngrams": 1, "gamma": 10}], "none", 0, {1: matrix}, training_sets
    )
    monkeypatch.setattr(classifiers, "_MIN_PARALLEL_FITS", 0)
    serial_models = list(classifiers.fit_classifiers(task, 1))
    packed = pack_classifiers(list(classifiers.fit_classifiers(task, 2)))
    assert len(packed["vectors:5"]) <= len(matrix)
    for serial_model, unpacked_model in zip(serial_models, unpack_classifiers(packed, len(serial_models)), strict=True):
        assert np.array_equal(
            classifiers.predict_probabilities(serial_model, matrix),
            classifiers.predict_probabilities(unpacked_model, matrix),
        )
