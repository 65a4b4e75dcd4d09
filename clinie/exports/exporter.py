"""Export results in the requested format (`clinie export`)."""

import datetime
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import override

from clinie.cleaning.stage import list_stale_records
from clinie.common.errors import InputError, MissingPrerequisiteError
from clinie.common.messages import format_count, format_suggestion, format_truncated_list
from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.exports import output_guard
from clinie.exports.annotated_notes import iter_annotated_notes
from clinie.exports.brat import write_brat
from clinie.exports.omop import MISSING_DATE, write_omop
from clinie.exports.redcap import FIELD_NAME_PATTERN, write_redcap
from clinie.exports.spreadsheets import SpreadsheetRow, iter_state_rows, write_csv, write_xlsx
from clinie.labels.label import LabelKey
from clinie.labels.label_names import make_unknown_label_error
from clinie.learning.corpus import Corpus
from clinie.query.answer_resolver import AnswerResolver, parse_label_expression
from clinie.query.evidence_rows import EVIDENCE_COLUMNS, AnswerRowBuilder
from clinie.query.record_states import compute_states, get_evidence
from clinie.query.result_types import RecordState, StateMatrix
from clinie.search.preparation import clean_and_index
from clinie.search.session import check_unread_files, open_search_session
from clinie.storage.atomic import write_atomically
from clinie.storage.project import Project
from clinie.storage.record_id_map import RecordIdMap

_EXPORT_FORMATS = "csv", "xlsx", "redcap", "omop", "brat", "methods"
_EVIDENCE_COLUMNS = [
    "record_id",
    "category",
    "label",
    "state",
    "source",
    "probability",
    *EVIDENCE_COLUMNS,
    "unread_pages",
]


class _PseudonymousIdMap(RecordIdMap):
    """Return study codes, document codes and shifted dates unchanged, even if `private/` exists."""

    @override
    def get_record_id(self, study_code: str) -> str:
        return study_code

    @override
    def _lookup_document_name(self, document: str) -> str:
        return document

    @override
    def restore_date(self, study_code: str, shifted_date: datetime.date | None) -> datetime.date | None:
        return shifted_date


def export_results(
    project: Project,
    export_format: str,
    path: Path,
    labels: Sequence[str] = (),
    *,
    identified: bool = False,
    id_field: str = "record_id",
    overwrite: bool = False,
    jobs: int | None = None,
    progress: ProgressReporter = ignore_progress,
) -> list[str]:
    """Export `labels` (names or query expressions; all if empty) to `path`. Return messages for the user."""
    if export_format not in _EXPORT_FORMATS:
        raise InputError(f'There is no format "{export_format}". Choose from {", ".join(_EXPORT_FORMATS)}.')
    if not FIELD_NAME_PATTERN.fullmatch(id_field):
        raise InputError(f'"{id_field}" is not a REDCap field name. Use lower-case letters, digits and underscores.')
    output_guard.check_output_paths(project, _get_output_recognizers(export_format, path), overwrite=overwrite)
    unread_files = check_unread_files(project)
    if list_stale_records(project):  # Stale text may contain an identifier that is not masked yet.
        clean_and_index(project, jobs, progress)
    with open_search_session(project, progress) as searcher:
        resolver = AnswerResolver(Corpus(project, searcher, jobs), progress)
        keys = select_export_labels(resolver, labels)
        resolver.prefetch_model_scores(keys)
        if export_format == "methods":
            from clinie.exports.methods_paragraph import build_methods_paragraph

            write_atomically(path, build_methods_paragraph(resolver, keys, progress).encode())
            messages = [f"Wrote {path}."]
        else:
            messages = ResultExporter(resolver, keys, identified=identified).write(export_format, path, id_field)
        for key in filter(parse_label_expression, keys):
            if undated := resolver.get_expression_answers(key).undated:
                messages.append(
                    f"{key.name}: {format_count(len(undated), 'negative record')} may count too, "
                    "but the evidence has no date. `clinie query` names them."
                )
        stale_names = [key.name for key in resolver.get_stale_models(keys)]
    if stale_names:
        messages.append(
            f"The models of {format_truncated_list(stale_names)} are stale. Run `clinie run`, and export again."
        )
    return [*messages, unread_files.warning] if unread_files else messages


def _get_output_recognizers(export_format: str, path: Path) -> dict[Path, output_guard.OutputRecognizer]:
    """Return each file that the export writes. brat has none, since it requires an empty directory."""
    if export_format == "csv":
        return dict(
            zip(_get_csv_paths(path), (output_guard.is_state_table, output_guard.is_evidence_table), strict=True)
        )
    if export_format in ("xlsx", "methods"):
        return {path: output_guard.is_workbook if export_format == "xlsx" else output_guard.is_methods_paragraph}
    files = {"redcap": output_guard.REDCAP_FILES, "omop": output_guard.OMOP_FILES}.get(export_format, {})
    return {path / name: recognizer for name, recognizer in files.items()}


def _get_csv_paths(path: Path) -> tuple[Path, Path]:
    """Return the paths of the patient table and the evidence table."""
    if path.suffix.lower() == ".csv":
        return path, path.with_stem(f"{path.stem}_evidence")
    return path / "patients.csv", path / "evidence.csv"


def select_export_labels(resolver: AnswerResolver, names: Sequence[str]) -> list[LabelKey]:
    """Resolve `names` to label keys. Any term is accepted unless it looks like a misspelled label."""
    known_keys = resolver.labels.keys
    if not (names or known_keys):
        raise MissingPrerequisiteError(
            "There are no labels to export, and no --label TERM", "labels import FILE` or `clinie review"
        )
    keys = list(dict.fromkeys(key for name in names for key in resolver.resolve_keys(name)))
    for key in (key for key in keys if key not in known_keys and not parse_label_expression(key)):
        term = resolver.get_term(key)
        is_typo = format_suggestion(key.name, (known_key.name for known_key in known_keys))
        if not term.aliases or (is_typo and not (term.concepts or resolver.get_text_scores(key))):
            raise make_unknown_label_error(key.name, known_keys, "`clinie labels list` lists them.")
    return keys or known_keys


class ResultExporter:
    def __init__(self, resolver: AnswerResolver, keys: Sequence[LabelKey], *, identified: bool = False) -> None:
        self._resolver, self._keys, self._corpus = resolver, list(keys), resolver.corpus
        project = self._corpus.project
        if identified and not project.has_private_store:
            raise InputError("Without private/, records have only their study codes. Omit --identified.")
        self._record_id_map = RecordIdMap(project) if identified else _PseudonymousIdMap(project)
        self._study_codes = sorted(resolver.records, key=self._record_id_map.get_record_id)

    def write(self, export_format: str, path: Path, id_field: str = "record_id") -> list[str]:
        """Write `export_format` to `path` and return messages for the user."""
        is_file = export_format == "xlsx" or (export_format == "csv" and path.suffix.lower() == ".csv")
        if path.exists() and path.is_dir() == is_file:
            raise InputError(
                f"{path} is a {'directory' if is_file else 'file'}. Specify a {'file' if is_file else 'directory'}."
            )
        if export_format == "brat" and path.exists() and any(path.iterdir()):
            raise InputError(f"{path} is not empty, and may contain brat annotations. Choose a new directory.")
        size_summary = f"{format_count(len(self._study_codes), 'record')} and {format_count(len(self._keys), 'label')}"
        if export_format == "xlsx":
            write_xlsx(
                path,
                {
                    "Patients": list(iter_state_rows(self._build_state_matrix())),
                    "Evidence": list(self._iter_evidence_rows()),
                },
            )
        elif export_format == "csv":
            patients_path, evidence_path = _get_csv_paths(path)
            # Without the byte order mark, Excel garbles accents.
            write_csv(patients_path, iter_state_rows(self._build_state_matrix()), "utf-8-sig")
            write_csv(evidence_path, self._iter_evidence_rows(), "utf-8-sig")
            return [f"Wrote {size_summary} to {patients_path} and {evidence_path}."]
        elif export_format == "redcap":
            write_redcap(path, self._build_state_matrix(), id_field)
        elif export_format == "brat":
            write_brat(path, iter_annotated_notes(self._resolver, self._keys, self._record_id_map))
        else:
            record_ids = list(map(self._record_id_map.get_record_id, self._study_codes))
            if undated_count := write_omop(
                path,
                record_ids,
                iter_annotated_notes(self._resolver, self._keys, self._record_id_map),
                self._corpus.project.language,
            ):
                return [
                    f"Wrote {size_summary} to {path}.",
                    f"OMOP needs dates, so {format_count(undated_count, 'undated note')} got {MISSING_DATE}.",
                ]
        return [f"Wrote {size_summary} to {path}."]

    @cached_property
    def _states(self) -> dict[LabelKey, dict[str, RecordState]]:
        return compute_states(self._resolver, self._keys)

    def _build_state_matrix(self) -> StateMatrix:
        states = {
            self._record_id_map.get_record_id(study_code): [self._states[key][study_code] for key in self._keys]
            for study_code in self._study_codes
        }
        return StateMatrix(self._keys, states)

    def _iter_evidence_rows(self) -> Iterator[SpreadsheetRow]:
        """Yield the header, then rows for each record and label that has a mention, is positive, or was reviewed."""
        resolver, row_builder = self._resolver, AnswerRowBuilder(self._corpus.searcher, self._record_id_map)
        yield _EVIDENCE_COLUMNS
        for key, states in self._states.items():
            cases, scores = resolver.labels.decision_log.cases.get(key, {}), resolver.get_scores(key)
            text_scores = resolver.get_text_scores(key)
            for study_code in self._study_codes:
                state = states[study_code]
                needs_row = state in (RecordState.CONFIRMED, RecordState.PREDICTED) or study_code in cases
                if not (needs_row or study_code in text_scores):
                    continue
                row: dict[str, object] = {
                    "record_id": self._record_id_map.get_record_id(study_code),
                    "category": key.category,
                    "label": key.name,
                    "state": str(state),
                    "source": "review"
                    if state is RecordState.UNSURE
                    else resolver.decide_answer(key, study_code).source,
                    "probability": round(scores[study_code].probability, 3) if study_code in scores else 0,
                    "unread_pages": resolver.records[study_code].unread_page_count,
                }
                evidence_rows = map(row_builder.build_evidence_row, get_evidence(resolver, key, study_code))
                for full_row in [{**row, **evidence_row} for evidence_row in evidence_rows] or [row] * needs_row:
                    yield list(map(full_row.get, _EVIDENCE_COLUMNS))
