"""The interface between models and training, prediction and evaluation, and the registry of method names."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from clinie.common.errors import InputError
from clinie.common.plugins import load_plugin
from clinie.common.progress import ProgressReporter
from clinie.labels.label import Label, LabelKey
from clinie.learning.corpus import Corpus
from clinie.search.query_evaluator import TermMention

DEFAULT_MODEL = "default"
ENSEMBLE_MODEL = "ensemble"
PUBLISHED_MODELS = ("mnb", "lr", "rf", "gmp", "smp", "svm", "svc", "cnn", "lstm", "bilstm")
_METHOD_MODULES = {
    DEFAULT_MODEL: "clinie.learning.default.method",
    **dict.fromkeys([*PUBLISHED_MODELS, ENSEMBLE_MODEL], "clinie.learning.published.method"),
}
"""Maps a model name to a module that implements `Method`. Modules are imported lazily."""


class Score(NamedTuple):
    probability: float
    proof: TermMention | None = None


Scores = dict[LabelKey, dict[str, Score]]
"""Keyed by label, then study code. An omitted record has no evidence and probability 0."""


@dataclass(frozen=True)
class Plan:
    """Training configuration, stored with the model."""

    model: str = DEFAULT_MODEL
    seed: int = 0
    recall: float | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    """Method-specific settings. Values must be JSON-serializable."""

    def __post_init__(self) -> None:
        if self.recall is not None and not 0 < self.recall < 1:
            raise InputError(f"A recall of {self.recall:g} is not between 0 and 1. For 95%, give 0.95.")


class Model(Protocol):
    def score(
        self, corpus: Corpus, keys: Sequence[LabelKey], study_codes: Collection[str], progress: ProgressReporter
    ) -> Scores: ...

    def save(self, directory: Path) -> None:
        """Write the model to `directory`. Do not use pickle or store text from any single patient."""


@dataclass
class Fitted:
    model: Model
    held_out: dict[LabelKey, dict[str, float]]
    """Out-of-fold probabilities by label and study code; an omitted record has probability 0.

    The inner dictionaries may be empty unless `Plan.recall` is set.
    """
    thresholds: dict[LabelKey, float]
    basis: dict[LabelKey, str] = field(default_factory=dict)
    """For each label, a human-readable summary of the training data behind its model."""
    phrases: dict[LabelKey, dict[str, float]] = field(default_factory=dict)
    """Learned phrases whose probability is high enough for `query` to use them."""
    supplemented: dict[LabelKey, int] = field(default_factory=dict)
    """For each label, the number of positive examples added from outside the study."""


class Method(Protocol):
    def fit(
        self,
        corpus: Corpus,
        target_labels: Sequence[Label],
        auxiliary_labels: Sequence[Label],
        plan: Plan,
        progress: ProgressReporter,
    ) -> Fitted:
        """Fit a model for `target_labels`. `auxiliary_labels` may be used as additional training data."""

    def load(self, directory: Path) -> Model: ...


def load_method(name: str) -> Method:
    method: Method = (
        import_module(_METHOD_MODULES[name]) if name in _METHOD_MODULES else load_plugin("model", name, _METHOD_MODULES)
    )
    return method
