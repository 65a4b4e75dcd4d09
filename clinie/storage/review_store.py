"""Review data. Decisions are in `labels/`, by study code; reviewer names and free text are in `private/`."""

import datetime
import secrets
from typing import Literal

import msgspec

from clinie.storage.journal import Journal
from clinie.storage.project import Project

ReviewDecision = Literal["yes", "no", "unsure"]
ReviewQueueName = Literal["ranked", "sample", "second", "disagreements"]


def _generate_event_id() -> str:
    return secrets.token_hex(6)


def _get_utc_now() -> datetime.datetime:
    return datetime.datetime.now(datetime.UTC).replace(microsecond=0)


class ReviewHighlight(msgspec.Struct, frozen=True, rename={"checksum": "check"}):
    """A span that a reviewer highlighted on a clean page. Its text is not stored, because it may be masked later."""

    document: str
    page: int
    start: int
    length: int
    checksum: int
    """A short checksum of the text, used to relocate the span after cleaning changes offsets."""


class ReviewEvent(
    msgspec.Struct,
    kw_only=True,
    omit_defaults=True,
    rename={"study_code": "code", "highlight": "mark", "undone_event_id": "undoes", "sampled_study_codes": "drawn"},
):
    id: str = msgspec.field(default_factory=_generate_event_id)
    time: datetime.datetime = msgspec.field(default_factory=_get_utc_now)
    reviewer: str
    action: Literal["yes", "no", "unsure", "undo", "draw"]
    category: str = ""
    label: str = ""
    study_code: str = ""
    queue: ReviewQueueName | None = None
    highlight: ReviewHighlight | None = None
    undone_event_id: str = ""
    sampled_study_codes: tuple[str, ...] = ()
    """Every record that was predicted negative, in random review order."""


class ReviewerNote(msgspec.Struct, kw_only=True, omit_defaults=True, rename={"study_code": "code", "subject": "about"}):
    time: datetime.datetime = msgspec.field(default_factory=_get_utc_now)
    reviewer: str
    kind: Literal["name", "note", "page"]
    text: str
    """The reviewer's name, their note, or the text of a page before they transcribed it."""
    study_code: str = ""
    subject: str = ""
    """The label or page that the note refers to."""


class ReviewStore:
    def __init__(self, project: Project) -> None:
        lock_path = project.root / ".review.lock"
        self.events = Journal(project.labels_directory / "decisions.jsonl", ReviewEvent, lock_path)
        self.reviewer_notes = Journal(project.private_directory / "remarks.jsonl", ReviewerNote, lock_path, 0o700)

    def get_reviewer_names(self) -> dict[str, str]:
        """Return reviewer names by reviewer id."""
        return {note.reviewer: note.text for note in self.reviewer_notes.read() if note.kind == "name"}

    def register_reviewer(self, name: str) -> str:
        """Return the reviewer id for `name`, creating one if the name is new."""
        ids_by_name = {
            reviewer_name.casefold(): reviewer_id for reviewer_id, reviewer_name in self.get_reviewer_names().items()
        }
        if (reviewer_id := ids_by_name.get(name.casefold())) is None:
            reviewer_id = f"reviewer-{secrets.token_hex(3)}"
            self.reviewer_notes.append(ReviewerNote(reviewer=reviewer_id, kind="name", text=name))
        return reviewer_id


def forget_reviews(project: Project, study_code: str) -> None:
    """Erase a record's decisions, highlights and notes, and remove it from every random sample."""
    store = ReviewStore(project)

    def remove_record(event: ReviewEvent) -> ReviewEvent | None:
        sampled_study_codes = tuple(other for other in event.sampled_study_codes if other != study_code)
        return (
            None
            if event.study_code == study_code
            else msgspec.structs.replace(event, sampled_study_codes=sampled_study_codes)
        )

    store.events.rewrite(remove_record)
    store.reviewer_notes.rewrite(lambda note: None if note.study_code == study_code else note)
