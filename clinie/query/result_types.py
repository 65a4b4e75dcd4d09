"""Record states and annotated notes: the input of every export writer."""

import datetime
from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from clinie.labels.label import LabelKey


class RecordState(StrEnum):
    """A record's state for one label. REDCap codes follow this order, so append new states."""

    CONFIRMED = "confirmed"
    PREDICTED = "predicted"
    UNSURE = "unsure"
    REJECTED = "rejected"
    DENIED = "denied"
    ONLY_MENTIONED = "only mentioned"
    NOT_MENTIONED = "not mentioned"
    NOT_FULLY_READ = "not fully read"


class StateMatrix(NamedTuple):
    keys: list[LabelKey]
    states: Mapping[str, list[RecordState]]
    """By record id, in the order of `keys`."""


class NoteAnnotation(NamedTuple):
    start: int
    end: int
    sentence: str
    key: LabelKey
    status: str
    is_affirmed: bool
    state: RecordState
    """The state of the whole record."""


class AnnotatedNote(NamedTuple):
    """The pages of one document that have the same date."""

    record_id: str
    document: str
    page: int
    date: datetime.date | None
    text: str
    annotations: list[NoteAnnotation]
