import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

from clinie.learning.logistic import create_logistic_regression

GENERATOR = np.random.default_rng(0)
FEATURES = GENERATOR.poisson(0.4, (300, 40)).astype(float)
TARGETS = GENERATOR.random(300) < expit(2 * FEATURES[:, 0] - FEATURES[:, 1] - 1.5)


@pytest.mark.parametrize("inverse_penalty", [0.05, 0.7])
@pytest.mark.parametrize("use_l1", [False, True])
def test_weights_minimize_the_penalized_loss(inverse_penalty, use_l1):
    """The optimality conditions are the same in every scikit-learn version, whichever solver it uses."""
    model = create_logistic_regression(inverse_penalty, use_l1=use_l1, tol=1e-8, max_iter=1000)
    weights = model.fit(sparse.csr_matrix(FEATURES), TARGETS).coef_[0]
    gradient = inverse_penalty * FEATURES.T @ (TARGETS - expit(model.decision_function(FEATURES)))
    assert weights[0] > 0
    if use_l1:
        assert (weights == 0).any()
        assert gradient[weights != 0] == pytest.approx(np.sign(weights[weights != 0]), abs=1e-3)
        assert np.abs(gradient).max() < 1.001
    else:
        assert gradient == pytest.approx(weights, abs=1e-3)
