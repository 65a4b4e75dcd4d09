"""Options of the published method, as stored in `Plan.options`."""

from collections.abc import Mapping
from typing import Any, Literal

import msgspec

from clinie.common.errors import InputError

FeatureType = Literal["tfidf", "word2vec", "pos"]
ResamplerName = Literal["none", "smote", "adasyn", "centroids", "under"]
SentenceAggregation = Literal["sum", "max", "noisy-or"]

PRESET_MODEL = "svc"
PRESET_OPTIONS = {"supplement": "random", "resample": "under"}


class PublishedOptions(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    features: tuple[FeatureType, ...] = ()
    """Empty selects the model's default feature type."""
    ngrams: int | None = None
    terms: int = 1000
    window: int = 5
    vectors_from: tuple[str, ...] = ()
    pretrained: str | None = None
    supplement: Literal["none", "random", "nearest", "templates"] = "none"
    resample: ResamplerName = "none"
    level: Literal["record", "sentence"] = "record"
    aggregate: SentenceAggregation = "sum"
    sum_above: int = 0
    grid: bool = False
    members: tuple[str, ...] = ("mnb", "lr", "rf", "svm", "svc")
    """The models in the ensemble."""


def parse_options(raw_options: Mapping[str, Any]) -> PublishedOptions:
    try:
        return msgspec.convert(raw_options, PublishedOptions)
    except msgspec.ValidationError as error:
        raise InputError(f"Invalid model options for this version: {error}. Run `clinie train` again.") from None
