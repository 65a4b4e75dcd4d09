"""The ten published models: feature types, hyperparameter grids and published best values."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from clinie.learning.logistic import create_logistic_regression
from clinie.learning.published.features import FeatureSpec
from clinie.learning.published.options import FeatureType, PublishedOptions

EstimatorHyperparameters = Mapping[str, Any]

_ALPHAS = (1e-3, 1e-9, 1e-7, 1e-5, 1e-1, 1.0)
_SVC_GRID_VALUES = (10, 0.001, 1, 25, 50, 100)
_BATCH_SIZES = (10, 20, 40, 60, 80, 100)


class PublishedModelSpec(NamedTuple):
    feature_type: FeatureType
    grid: Mapping[str, Sequence[Any]]
    """The first value of each hyperparameter is the default when grid search is off."""
    is_network: bool = False
    reads_sequences: bool = False


MODEL_SPECS = {
    "mnb": PublishedModelSpec("tfidf", {"alpha": _ALPHAS, "fit_prior": (True, False), "ngrams": (1, 2, 3)}),
    "lr": PublishedModelSpec("tfidf", {"alpha": _ALPHAS}),
    "rf": PublishedModelSpec(
        "tfidf",
        {
            "max_features": ("sqrt", "log2"),
            "min_samples_split": (8, 2, 4),
            "n_estimators": (50, 5, 10, 25, 100),
            "ngrams": (3, 1, 2),
        },
    ),
    "svm": PublishedModelSpec(
        "tfidf", {"alpha": _ALPHAS, "class_weight": (None, "balanced"), "penalty": (None, "l1", "l2", "elasticnet")}
    ),
    "svc": PublishedModelSpec(
        "word2vec",
        {
            "C": _SVC_GRID_VALUES,
            "gamma": _SVC_GRID_VALUES,
            "kernel": ("rbf", "linear"),
            "class_weight": ("balanced", None),
        },
    ),
    "gmp": PublishedModelSpec("word2vec", {"width": (100, 50, 200)}, True),
    "smp": PublishedModelSpec("tfidf", {"alpha": _ALPHAS, "ngrams": (3, 1, 2)}, True),
    "cnn": PublishedModelSpec(
        "word2vec",
        {"optimizer": ("Adamax", "Adam", "RMSprop"), "batch": (20, 10, *_BATCH_SIZES[2:]), "epochs": (5, 10)},
        True,
        True,
    ),
    "lstm": PublishedModelSpec("word2vec", {"batch": _BATCH_SIZES, "epochs": (5, 10)}, True, True),
    "bilstm": PublishedModelSpec("word2vec", {"batch": _BATCH_SIZES, "epochs": (10, 5)}, True, True),
}


def list_hyperparameters(model_name: str, options: PublishedOptions) -> list[EstimatorHyperparameters]:
    """Return the hyperparameter combinations to try, the published best first. Each includes `ngrams`."""
    model_spec = MODEL_SPECS[model_name]
    grid = {"ngrams": (1,), **model_spec.grid}
    if options.ngrams or "tfidf" not in get_feature_spec(model_name, options, 1).feature_types:
        grid["ngrams"] = (options.ngrams or 1,)
    combinations = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    # A linear kernel has no gamma.
    distinct_combinations: list[EstimatorHyperparameters] = [
        combination
        for combination in combinations
        if combination.get("kernel") != "linear" or combination["gamma"] == _SVC_GRID_VALUES[0]
    ]
    return distinct_combinations if options.grid else distinct_combinations[:1]


def get_feature_spec(model_name: str, options: PublishedOptions, ngrams: int) -> FeatureSpec:
    model_spec = MODEL_SPECS[model_name]
    feature_types = (
        (model_spec.feature_type,) if model_spec.reads_sequences or not options.features else options.features
    )
    return FeatureSpec(feature_types, ngrams, model_name == "mnb")


def create_estimator(model_name: str, hyperparameters: EstimatorHyperparameters, seed: int) -> Any:
    """Return an unfitted scikit-learn estimator. For a neural network, it is the output layer."""
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import SGDClassifier
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.svm import SVC

    estimator_arguments = {parameter: value for parameter, value in hyperparameters.items() if parameter != "ngrams"}
    if MODEL_SPECS[model_name].is_network:
        return create_logistic_regression()
    if model_name == "mnb":
        return MultinomialNB(**estimator_arguments)
    if model_name in ("lr", "svm"):
        return SGDClassifier("log_loss" if model_name == "lr" else "hinge", random_state=seed, **estimator_arguments)
    return (RandomForestClassifier if model_name == "rf" else SVC)(random_state=seed, **estimator_arguments)
