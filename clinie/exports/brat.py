"""brat standoff format: a text file and an annotation file for each note."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from clinie.annotators.assertion_status import AssertionStatus
from clinie.query.result_types import AnnotatedNote, RecordState
from clinie.storage.atomic import write_atomically

_LINE_FRAGMENT = re.compile(r"\S(?:[^\n\t]*\S)?")


def write_brat(directory: Path, notes: Iterable[AnnotatedNote]) -> None:
    entity_types = set()
    for note_number, note in enumerate(notes, 1):
        name = f"{_sanitize_name(note.record_id)[:60]}_{note_number:06}"
        write_atomically(directory / f"{name}.txt", note.text.encode(), durable=False)
        write_atomically(directory / f"{name}.ann", "".join(_format_annotations(note)).encode(), durable=False)
        entity_types |= {_to_entity_type(annotation.key.category) for annotation in note.annotations}
    attributes = (
        f"{name}\tArg:<ENTITY>, Value:{'|'.join(map(_sanitize_name, values))}"
        for name, values in (("Status", list(AssertionStatus)), ("Record", list(RecordState)))
    )
    lines = (
        "[entities]",
        *sorted(entity_types or {_to_entity_type("")}),
        "[relations]",
        "[events]",
        "[attributes]",
        *attributes,
    )
    write_atomically(directory / "annotation.conf", "".join(f"{line}\n" for line in lines).encode())


def _format_annotations(note: AnnotatedNote) -> Iterator[str]:
    for annotation_number, annotation in enumerate(note.annotations, 1):
        # The format is one line for each annotation, so a span across a line break has several fragments.
        fragments = list(_LINE_FRAGMENT.finditer(note.text, annotation.start, annotation.end))
        offsets = ";".join(f"{fragment.start()} {fragment.end()}" for fragment in fragments)
        words = (fragment[0] for fragment in fragments)
        yield f"T{annotation_number}\t{_to_entity_type(annotation.key.category)} {offsets}\t{' '.join(words)}\n"
        yield f"A{2 * annotation_number - 1}\tStatus T{annotation_number} {_sanitize_name(annotation.status)}\n"
        yield f"A{2 * annotation_number}\tRecord T{annotation_number} {_sanitize_name(annotation.state)}\n"
        yield f"#{annotation_number}\tAnnotatorNotes T{annotation_number}\t{' '.join(annotation.key.name.split())}\n"


def _to_entity_type(category: str) -> str:
    return _sanitize_name(category).strip("_-").capitalize() or "Term"


def _sanitize_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9-]", "_", text)
