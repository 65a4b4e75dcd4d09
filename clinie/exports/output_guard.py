"""The check that precedes writing to a path that the user chose: only an earlier output is replaced by default."""

import re
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path

from clinie.common.errors import InputError
from clinie.labels.project_labels import hash_sheet_name
from clinie.query.result_types import RecordState
from clinie.storage.label_store import LabelStore
from clinie.storage.project import Project
from clinie.storage.source_store import SourceStore

type OutputRecognizer = Callable[[Path], bool]
"""Returns whether a file is an output of one kind, from this or an earlier release."""

_PREFIX_BYTES = 1 << 20


def _match_prefix(pattern: str) -> OutputRecognizer:
    def is_match(path: Path) -> bool:
        with path.open("rb") as file:
            return bool(re.match(pattern.encode(), file.read(_PREFIX_BYTES)))

    return is_match


def _match_zip_member(name: str, pattern: str) -> OutputRecognizer:
    def is_match(path: Path) -> bool:
        try:
            with zipfile.ZipFile(path) as archive, archive.open(name) as member:
                return bool(re.search(pattern.encode(), member.read(_PREFIX_BYTES)))
        except zipfile.BadZipFile, KeyError, RuntimeError:
            return False

    return is_match


def _match_omop_table(first_column: str) -> OutputRecognizer:
    """A hospital's OMOP tables have the same headers, but no `person_ids.csv` beside them."""
    return lambda path: _match_prefix(f"{first_column},")(path) and path.with_name("person_ids.csv").is_file()


is_state_table = _match_prefix(f"\ufeffrecord_id,.*\r\n.*,(?:{'|'.join(RecordState)})\r\n")
is_evidence_table = _match_prefix("\ufeffrecord_id,category,label,state,source,")
is_workbook = _match_zip_member(
    "xl/workbook.xml", '<sheets><sheet name="Patients"[^>]*><sheet name="Evidence"[^>]*></sheets>'
)
is_methods_paragraph = _match_prefix(r"We processed .* with clinie \d.*\n$")
is_html_report = _match_prefix(
    r"(?s)<!doctype html>.*?Content-Security-Policy\" content=\"default-src 'none'; img-src data:;"
)
is_model_archive = _match_zip_member("index.json", r'^\{"runs":')
REDCAP_FILES = {
    "instrument.zip": _match_zip_member("OriginID.txt", "^clinie$"),
    "import.csv": _match_prefix(r"\w+(?:,cl_\w+)+\r\n"),
}
OMOP_FILES = {
    "NOTE.csv": _match_omop_table("note_id"),
    "NOTE_NLP.csv": _match_omop_table("note_nlp_id"),
    "person_ids.csv": _match_prefix("person_id,record_id\r\n"),
}


def is_feature_table(path: Path) -> bool:
    """A label sheet can have the header of `labels.csv`, so a feature matrix must lie beside it."""
    has_matrix = any(path.with_name(f"{name}.csv").is_file() for name in ("tfidf", "word2vec", "pos"))
    return has_matrix and _match_prefix("study_code,|word,v1,")(path)


def check_output_paths(project: Project, recognizers: Mapping[Path, OutputRecognizer], *, overwrite: bool) -> None:
    """Raise InputError if writing the paths in `recognizers` would destroy anything but an earlier output.

    `overwrite` permits that for any file other than an input or a store of `project`.
    """
    for path, is_own_output in recognizers.items():
        if not path.is_file() or is_own_output(path):
            continue
        if _is_protected(project, path.resolve()):
            raise InputError(
                f"{path} is an input or a store of this project, and is never overwritten. Choose another path."
            )
        if not overwrite and path.stat().st_size:
            raise InputError(
                f"{path} exists and is not an earlier output of this kind. Choose another path, or add --overwrite."
            )


def _is_protected(project: Project, path: Path) -> bool:
    protected_paths = [
        project.settings_path,
        project.documents_directory,
        project.private_directory,
        project.clean_directory,
        project.labels_directory,
        project.lexicons_directory,
        project.models_directory,
        project.cache_directory,
    ]
    if project.has_private_store:
        store = SourceStore(project)
        protected_paths += [source.path for source in (*store.get_sources("files"), *store.get_sources("table"))]
    is_sheet = any(sheet.source == hash_sheet_name(path) for sheet in LabelStore(project).read().sheets)
    return is_sheet or any(path.is_relative_to(protected_path.resolve()) for protected_path in protected_paths)
