"""Rows of the three audit tables, with the site's record ids and document names."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import asdict

from clinie.cleaning.audit.corpus_statistics import compute_corpus_statistics
from clinie.cleaning.audit.leak_estimation import estimate_leaks
from clinie.cleaning.audit.residual_identifiers import find_residual_identifiers
from clinie.cleaning.stage import list_stale_records
from clinie.common.errors import InputError, MissingPrerequisiteError
from clinie.storage.project import Project
from clinie.storage.record_id_map import RecordIdMap

AuditRows = list[Mapping[str, object]]


def require_clean_project(project: Project) -> None:
    if not RecordIdMap(project).records:
        raise MissingPrerequisiteError("Nothing has been read yet", "ocr` or `clinie import")
    if list_stale_records(project):
        raise MissingPrerequisiteError("Some records are not clean yet, or were cleaned with other lists", "clean")


def build_residual_rows(project: Project, executor: Executor) -> AuditRows:
    record_id_map = RecordIdMap(project)
    return [
        asdict(residual)
        | {
            "record_id": record_id_map.get_record_id(residual.study_code),
            "document": record_id_map.get_document_name(residual.document),
        }
        for residual in find_residual_identifiers(project, executor)
    ]


def build_leak_rows(project: Project, identifier_count: int, seed: int) -> AuditRows:
    if not project.has_private_store:
        raise InputError("This copy of the project has no private/, and so no raw pages to insert identifiers into.")
    rows: AuditRows = []
    for estimate in estimate_leaks(project, identifier_count, seed):
        rates = zip(
            ("rate", "low", "high"), (estimate.leaked / estimate.planted, *estimate.compute_interval()), strict=True
        )
        rows.append(estimate._asdict() | {name: round(rate, 3) for name, rate in rates})
    return rows


def build_corpus_rows(project: Project, executor: Executor) -> AuditRows:
    return [row._asdict() for row in compute_corpus_statistics(project, executor)]
