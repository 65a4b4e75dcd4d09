"""Import label sheets and load a project's labels."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from clinie.common.errors import MissingPrerequisiteError
from clinie.labels.label import Label, LabelKey, build_merged_labels, compute_digest
from clinie.labels.label_names import make_unknown_label_error
from clinie.labels.label_set import LabelSet
from clinie.labels.sheet_reader import LabelSheetReader
from clinie.storage.label_store import LabelStore, StoredLabels, StoredLabelSheet
from clinie.storage.project import Project
from clinie.storage.record_id_map import RecordIdMap
from clinie.storage.record_id_resolver import RecordIdResolver
from clinie.storage.review_store import ReviewStore
from clinie.terminology.catalog import ConceptCatalog
from clinie.terminology.terms import lookup_concepts


class LabelImportReport(NamedTuple):
    record_count: int
    labels: list[Label]
    """The labels of the imported sheet."""
    ignored_columns: list[str]


def read_sheet(project: Project, catalog: ConceptCatalog, path: Path) -> tuple[StoredLabelSheet, list[str]]:
    """Return the sheet at `path` and the names of its non-label columns."""
    record_id_map = RecordIdMap(project)
    if not record_id_map.records:
        raise MissingPrerequisiteError("There are no records to label yet", "ocr` or `clinie import")
    reader = LabelSheetReader(RecordIdResolver(record_id_map), lambda text: bool(lookup_concepts(catalog, text)))
    return reader.read(path), reader.ignored_columns


def import_labels(project: Project, path: Path, *, replace: bool = False) -> LabelImportReport:
    store = LabelStore(project)
    with project.lock_for_writing(), closing(ConceptCatalog(project)) as catalog:
        sheet, ignored = read_sheet(project, catalog, path)
        stored = store.read()
        # A corrected sheet replaces its previous version, including labels that it no longer has.
        sheet.source = hash_sheet_name(path)
        retained_sheets = [
            previous
            for previous in stored.sheets
            if previous.source != sheet.source or not {*previous.records} <= {*sheet.records}
        ]
        stored.sheets = [sheet] if replace else [*retained_sheets, sheet]
        labels = build_merged_labels(StoredLabels([sheet], stored.merge_exclusions), catalog, set(sheet.records))
        store.write(stored)
    return LabelImportReport(len(sheet.records), labels, ignored)


def hash_sheet_name(path: Path) -> str:
    """Return a short digest of the file name, which may itself be an identifier."""
    return compute_digest([path.stem.casefold()])[:6]


def has_labels(project: Project) -> bool:
    """Return whether the project has a label sheet or review decisions."""
    return bool(LabelStore(project).read().sheets) or ReviewStore(project).events.path.exists()


def load_project_labels(project: Project, catalog: ConceptCatalog) -> list[Label]:
    return LabelSet(project, catalog).build_training_labels()


def build_label_rows(project: Project) -> list[dict[str, object]]:
    with closing(ConceptCatalog(project)) as catalog:
        labels = load_project_labels(project, catalog)
    if not labels:
        raise MissingPrerequisiteError("There are no labels yet", "labels import FILE")
    return [
        {
            "category": label.key.category,
            "label": label.key.name,
            "positives": len(label.positives),
            "negatives": len(label.labelled) - len(label.positives),
            "merged": "; ".join(label.spellings),
        }
        for label in sorted(labels, key=lambda label: (label.key.category, -len(label.positives), label.key.name))
    ]


def set_unmerged(project: Project, spellings: Sequence[str], *, unmerged: bool = True) -> None:
    store = LabelStore(project)
    with project.lock_for_writing():
        stored = store.read()
        known_names = store.get_label_names()
        for spelling in spellings:
            if spelling not in known_names:
                keys = (LabelKey("", name) for name in known_names)
                raise make_unknown_label_error(spelling, keys, "Spell it exactly as `clinie labels list` does.")
        unmerged_spellings = set(stored.merge_exclusions)
        stored.merge_exclusions = sorted(
            unmerged_spellings | set(spellings) if unmerged else unmerged_spellings - set(spellings)
        )
        store.write(stored)
