"""A REDCap instrument and its data. An instrument adds fields to a project; a data dictionary would replace them."""

import html
import re
import unicodedata
import zipfile
from collections.abc import Iterable
from pathlib import Path

from clinie.exports.spreadsheets import format_csv, write_csv
from clinie.labels.label import LabelKey, compute_digest
from clinie.query.result_types import RecordState, StateMatrix
from clinie.storage.atomic import replace_atomically

FIELD_NAME_PATTERN = re.compile(r"[a-z][a-z0-9_]*")
_FORM_NAME = "clinie_chart_review"
_COLUMNS = (
    *("Variable / Field Name", "Form Name", "Section Header", "Field Type", "Field Label"),
    *("Choices, Calculations, OR Slider Labels", "Field Note", "Text Validation Type OR Show Slider Number"),
    *("Text Validation Min", "Text Validation Max", "Identifier?", "Branching Logic (Show field only if...)"),
    *("Required Field?", "Custom Alignment", "Question Number (surveys only)", "Matrix Group Name"),
    *("Matrix Ranking?", "Field Annotation"),
)
_STATE_CODES = {state: state_code for state_code, state in enumerate(RecordState, 1)}


def generate_field_names(keys: Iterable[LabelKey]) -> list[str]:
    """Return names of at most 26 characters, each derived from its label alone so that exports reuse the field."""
    names: dict[str, None] = {}
    for key in keys:
        ascii_name = unicodedata.normalize("NFKD", key.name).encode("ascii", "ignore").decode().lower()
        words = re.findall(r"[a-z0-9]+", "_".join(re.findall(r"[a-z0-9]+", ascii_name))[:16])
        digest = compute_digest(key)
        while (name := "_".join(["cl", *words, digest[:6]])) in names:
            digest = compute_digest([digest])
        names[name] = None
    return list(names)


def write_redcap(directory: Path, state_matrix: StateMatrix, id_field: str) -> None:
    names = generate_field_names(state_matrix.keys)
    choices = " | ".join(f"{state_code}, {state}" for state, state_code in _STATE_CODES.items())
    fields: list[tuple[str, ...]] = [_COLUMNS]
    for index, (name, key) in enumerate(zip(names, state_matrix.keys, strict=True)):
        section = key.category if not index or state_matrix.keys[index - 1].category != key.category else ""
        field_values = name, _FORM_NAME, _escape_label(section), "radio", _escape_label(key.name), choices
        fields.append((*field_values, *[""] * (len(_COLUMNS) - len(field_values))))
    with (
        replace_atomically(directory / "instrument.zip") as temporary_path,
        zipfile.ZipFile(temporary_path, "w") as archive,
    ):
        archive.writestr("instrument.csv", format_csv(fields))
        archive.writestr("OriginID.txt", "clinie")
    rows = ([record_id, *map(_STATE_CODES.__getitem__, states)] for record_id, states in state_matrix.states.items())
    write_csv(directory / "import.csv", [[id_field, *names], *rows])


def _escape_label(label: str) -> str:
    """Escape `label`, in which REDCap renders HTML, pipes `[field]` and embeds `{field}`."""
    return re.sub(r"[\[\]{}]", lambda match: f"&#{ord(match[0])};", html.escape(label, quote=False))
