"""Detect models whose training inputs have changed."""

from collections.abc import Mapping, Set
from typing import Any

from clinie import __version__
from clinie.labels.label import Label, LabelKey, compute_digest
from clinie.labels.label_set import LabelSet
from clinie.search.index import SentenceIndex
from clinie.storage.project import Project
from clinie.storage.supplement_store import SupplementStore


class TrainingDataHasher:
    def __init__(self, index: SentenceIndex) -> None:
        self._records = index.by_study_code
        self._sheet_digests: dict[int, str] = {}

    def hash_label(self, label: Label) -> str:
        # Labels of one sheet share one possibly large set of records, so its digest is cached by object id.
        if (sheet_digest := self._sheet_digests.get(id(label.labelled))) is None:
            sheet_digest = self._sheet_digests[id(label.labelled)] = self._hash_records(label.labelled)
        return compute_digest([sheet_digest, self._hash_records(label.positives)])

    def _hash_records(self, study_codes: Set[str]) -> str:
        return compute_digest(
            sorted(self._records[study_code].digest for study_code in study_codes if study_code in self._records)
        )


def hash_vocabulary(project: Project) -> str:
    imported = (
        f"{path.name} {path.stat().st_size}" for path in sorted(project.imported_concepts_directory.glob("*.tsv"))
    )
    aliases = project.aliases_path.read_text("utf-8", "replace") if project.aliases_path.exists() else ""
    return compute_digest([aliases, *imported])


def hash_supplement(project: Project, options: Mapping[str, Any]) -> str:
    """Return the supplement's digest, or "" if `options` use no supplement or none is available for retraining."""
    uses_supplement = options.get("supplement") in ("random", "nearest") or "supplement" in options.get(
        "vectors_from", ()
    )
    sources = SupplementStore(project).list_sources() if uses_supplement else []
    return compute_digest(f"{source.name} {source.notes} {source.words}" for source in sources) if sources else ""


def find_stale_models(project: Project, index: SentenceIndex, labels: LabelSet) -> dict[LabelKey, str]:
    """Return the reason that each stale model is stale. Models imported from another project are never stale."""
    labels_by_key = {label.key: label for label in labels.build_training_labels()}
    runs, hasher, current_vocabulary = labels.models.runs, TrainingDataHasher(index), hash_vocabulary(project)
    supplement_digests = {name: hash_supplement(project, run.options) for name, run in runs.items()}
    stale_reasons = {}
    for key, trained in labels.trained.items():
        run = runs[trained.run]
        if not trained.data_digest:
            continue
        if key not in labels_by_key:
            if trained.labelled:
                stale_reasons[key] = "the label is gone"
            elif trained.data_digest != hasher.hash_label(Label(key, frozenset(), frozenset())):
                stale_reasons[key] = "a record was forgotten"
        elif key != (trained.category, trained.name) or hasher.hash_label(labels_by_key[key]) != trained.data_digest:
            stale_reasons[key] = "labels or labelled records changed"
        elif run.vocabulary != current_vocabulary:
            stale_reasons[key] = "aliases changed"
        elif supplement_digests[trained.run] not in ("", run.supplement):
            stale_reasons[key] = "the supplement changed"
        elif run.version != __version__:
            stale_reasons[key] = "clinie was upgraded"
    return stale_reasons
