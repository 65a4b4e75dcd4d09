import numpy as np
import pytest
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import SVC

from clinie.learning.serialization import SerializedEstimator

FEATURES = sparse.csr_matrix(np.random.default_rng(0).poisson(1, (80, 6)).astype(float))
TARGETS = FEATURES.toarray()[:, 0] > FEATURES.toarray()[:, 1]


@pytest.mark.parametrize(
    ("estimator", "get_expected_scores"),
    [
        (LogisticRegression(), lambda fitted: fitted.decision_function(FEATURES)),
        (SVC(), lambda fitted: fitted.decision_function(FEATURES)),
        (SVC(kernel="linear"), lambda fitted: fitted.decision_function(FEATURES)),
        (MultinomialNB(), lambda fitted: np.diff(fitted.predict_log_proba(FEATURES)).ravel()),
        (RandomForestClassifier(9, random_state=0), lambda fitted: fitted.predict_proba(FEATURES)[:, 1]),
        (RandomForestRegressor(9, random_state=0), lambda fitted: fitted.predict(FEATURES)),
    ],
)
def test_serialized_estimator_reproduces_scores(estimator, get_expected_scores, tmp_path):
    estimator.fit(FEATURES[:60], TARGETS[:60])
    np.savez(tmp_path / "model.npz", **SerializedEstimator.from_estimator(estimator).to_prefixed_arrays("one"))
    with np.load(tmp_path / "model.npz", allow_pickle=False) as arrays:
        assert SerializedEstimator.from_prefixed_arrays(arrays, "one").compute_scores(FEATURES) == pytest.approx(
            get_expected_scores(estimator), abs=1e-6
        )
