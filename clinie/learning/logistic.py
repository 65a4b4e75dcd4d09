"""Logistic regression, configured in one place for every model that uses it."""

from typing import Any


def create_logistic_regression(inverse_penalty: float = 1.0, *, use_l1: bool = False, **options: Any) -> Any:
    """Return an unfitted estimator with an L1 or L2 penalty of strength `1 / inverse_penalty`.

    `options` are passed to scikit-learn's `LogisticRegression`.
    """
    from sklearn.linear_model import LogisticRegression

    estimator = LogisticRegression(l1_ratio=float(use_l1), solver="newton-cg", **options)
    if "alpha" in estimator.get_params():
        estimator.set_params(alpha=1 / inverse_penalty)
        return estimator.set_params(solver="newton-cd") if use_l1 else estimator
    # imbalanced-learn holds scikit-learn at 1.9, which has neither `alpha` nor newton-cd. liblinear penalizes the
    # intercept, and intercept_scaling makes that penalty negligible.
    estimator.set_params(C=inverse_penalty)
    return estimator.set_params(solver="liblinear", intercept_scaling=10, random_state=0) if use_l1 else estimator
