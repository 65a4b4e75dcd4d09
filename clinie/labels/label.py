"""Label types, and construction of merged labels from stored sheets."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Set
from dataclasses import dataclass
from typing import NamedTuple, override

from clinie.labels.merging import find_merges
from clinie.storage.label_store import StoredLabels
from clinie.terminology.catalog import ConceptCatalog


class LabelKey(NamedTuple):
    category: str
    name: str

    @override
    def __str__(self) -> str:
        return f"{self.name} ({self.category})" if self.category else self.name


@dataclass(frozen=True)
class Label:
    key: LabelKey
    positives: Set[str]
    labelled: Set[str]
    """Study codes of positive and negative records. Labels from one sheet share this set object."""
    spellings: tuple[str, ...] = ()
    """Variant spellings merged into this label."""
    actively_sampled: Set[str] = frozenset()
    """Records that a model selected for labelling. They are a biased sample, so evaluation excludes them."""


def build_merged_labels(stored_labels: StoredLabels, catalog: ConceptCatalog, study_codes: Set[str]) -> list[Label]:
    """Build labels restricted to `study_codes`. A later sheet overrides an earlier one for the records it lists."""
    positive_counts = Counter[LabelKey]()
    for sheet in stored_labels.sheets:
        for spelling in sheet.variants:
            positive_counts[LabelKey(spelling.category, spelling.label)] += len(spelling.positives)
    canonical_keys = {
        key: LabelKey(*canonical_key)
        for key, canonical_key in find_merges(positive_counts, catalog, set(stored_labels.merge_exclusions)).items()
    }
    positives: dict[LabelKey, Set[str]] = defaultdict(frozenset)
    labelled: dict[LabelKey, Set[str]] = {}
    for sheet in stored_labels.sheets:
        sheet_records = study_codes & set(sheet.records)
        sheet_answers: dict[LabelKey, tuple[set[str], set[str]]] = {}
        for spelling in sheet.variants:
            sheet_positives, sheet_unknowns = sheet_answers.setdefault(
                canonical_keys[spelling.category, spelling.label], (set(), set())
            )
            sheet_positives.update(sheet_records & set(spelling.positives))
            sheet_unknowns.update(spelling.unknown)
        for key, (sheet_positives, sheet_unknowns) in sheet_answers.items():
            answered = sheet_records - (sheet_unknowns - sheet_positives) if sheet_unknowns else sheet_records
            positives[key] = (positives[key] - answered) | sheet_positives
            labelled[key] = labelled[key] | answered if key in labelled else answered
    spellings: dict[LabelKey, list[str]] = defaultdict(list)
    for (_, name), canonical_key in sorted(canonical_keys.items()):
        if name not in (canonical_key.name, *spellings[canonical_key]):
            spellings[canonical_key].append(name)
    return [Label(key, positives[key], labelled[key], tuple(spellings[key])) for key in sorted(labelled)]


def get_labelled_records(labels: Iterable[Label]) -> set[str]:
    """Return the study codes that have an answer for any of `labels`."""
    labelled_sets = {id(label.labelled): label.labelled for label in labels}
    return {study_code for labelled_set in labelled_sets.values() for study_code in labelled_set}


def compute_digest(parts: Iterable[str]) -> str:
    return hashlib.blake2b("\n".join(parts).encode(), digest_size=8).hexdigest()
