"""The serialized field names and positional layouts of every type that is stored in a project directory.

To rename an attribute, keep its key with msgspec's `rename`. A new field needs a default value, and in a positional
layout it goes last. Any other change to a layout needs a migration.
"""

import msgspec
from msgspec.inspect import NamedTupleType, type_info

from clinie.cleaning.settings import CleaningSettings
from clinie.learning.default.model import DefaultModel, ModelHeader
from clinie.learning.published.model import _PublishedModelMetadata
from clinie.outcomes.models import PlattCalibration
from clinie.query.score_cache import CachedScore
from clinie.reading.discovery import FileSourceOptions
from clinie.reading.settings import ReadingSettings
from clinie.reading.table_import import TableImportOptions
from clinie.storage.cleaning_store import TextEdit
from clinie.storage.extracted_page import PageWordBoxes
from clinie.storage.label_store import StoredLabels
from clinie.storage.model_store import ModelIndex
from clinie.storage.outcome_store import OutcomeModelMetadata
from clinie.storage.pages import CleanPage
from clinie.storage.review_store import ReviewerNote, ReviewEvent

STORED_TYPES = (
    CleaningSettings,
    CleanPage,
    DefaultModel,
    FileSourceOptions,
    ModelIndex,
    OutcomeModelMetadata,
    PageWordBoxes,
    PlattCalibration,
    _PublishedModelMetadata,
    ReadingSettings,
    ReviewerNote,
    ReviewEvent,
    CachedScore,
    ModelHeader,
    StoredLabels,
    TableImportOptions,
    TextEdit,
)
"""The top-level type of each stored value. The types nested in them are discovered."""

EXPECTED_OBJECT_KEYS = {
    "CleanPage": "document page kind date text",
    "CleaningSettings": "spelling deidentifiers",
    "DefaultModel": "labels context forests encoder proves_from second_forests",
    "FileSourceOptions": "manifest",
    "LabelStatistics": "category name positives firm wordings phrases",
    "LabelVariant": "category label positives unknown",
    "ModelHeader": "feature_schema_version",
    "ModelIndex": "runs labels",
    "OutcomeModelMetadata": "horizon history days recipe calibration cases controls version folder",
    "PlattCalibration": "slope bias threshold merit",
    "_PublishedModelMetadata": "keys options members words proves_from",
    "PublishedOptions": (
        "features ngrams terms window vectors_from pretrained supplement resample level "
        "aggregate sum_above grid members"
    ),
    "ReadingSettings": "record_patterns date_order text_encoding engine second_reader languages page_seconds",
    "ReviewEvent": "id time reviewer action category label code queue mark undoes drawn",
    "ReviewHighlight": "document page start length check",
    "ReviewerNote": "time reviewer kind text code about",
    "StoredLabelSheet": "records spellings is_complete source",
    "StoredLabels": "sheets kept_apart",
    "TableImportOptions": "named date_order encoding",
    "TrainedLabel": "category name run threshold positives labelled data basis spellings phrases",
    "TrainingRun": "model seed recall options language version vocabulary supplement",
}
EXPECTED_ARRAY_FIELDS = {
    "Alias": "text stems weight source relation exact_case results",
    "Assertion": "status cue hedged",
    "BoostedTree": "feature threshold left right value",
    "CachedScore": "probability location",
    "LabelKey": "category name",
    "_MentionLocation": "sentence_index start end alias match_quality is_misspelled assertion",
    "PageWordBoxes": "width height angle words",
    "TextEdit": "start before after kind",
    "WordBox": "start end left top right bottom confidence",
}


def iter_layouts(node):
    """Yield `(type_name, is_positional, field_names)` for each type with fields in `node`, a msgspec type tree."""
    if hasattr(node, "fields"):
        is_positional = isinstance(node, NamedTupleType) or getattr(node, "array_like", False)
        yield node.cls.__name__, is_positional, [field.encode_name for field in node.fields]
    if isinstance(node, msgspec.Struct | tuple):
        for child in node if isinstance(node, tuple) else msgspec.structs.astuple(node):
            yield from iter_layouts(child)


LAYOUTS = list(iter_layouts(tuple(map(type_info, STORED_TYPES))))


def test_object_keys_are_unchanged():
    actual = {name: set(keys) for name, is_positional, keys in LAYOUTS if not is_positional}
    assert actual == {name: set(keys.split()) for name, keys in EXPECTED_OBJECT_KEYS.items()}


def test_array_field_order_is_unchanged():
    actual = {name: " ".join(fields) for name, is_positional, fields in LAYOUTS if is_positional}
    assert actual == EXPECTED_ARRAY_FIELDS
