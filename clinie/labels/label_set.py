"""One identity for each label, across sheets, trained models and review decisions."""

from collections import defaultdict
from functools import cached_property

from clinie.labels.decision_log import DecisionLog
from clinie.labels.label import Label, LabelKey, build_merged_labels
from clinie.labels.label_names import EXPRESSION_CATEGORY, LabelNameIndex, build_key_resolver
from clinie.storage.label_store import LabelStore
from clinie.storage.model_store import ModelStore, TrainedLabel
from clinie.storage.project import Project
from clinie.storage.record_id_map import RecordIdMap
from clinie.storage.review_store import ReviewStore
from clinie.terminology.catalog import ConceptCatalog


class LabelSet:
    """A label's key is its spelling in the sheets, else in its model, else in its first review decision.

    Merging spellings is deferred, so that a query for a term that names no label does not wait for it.
    """

    def __init__(self, project: Project, catalog: ConceptCatalog) -> None:
        self._project, self._catalog = project, catalog
        self._stored_labels, self.models = LabelStore(project).read(), ModelStore(project).read()
        self.reload_decisions()

    def reload_decisions(self) -> None:
        self._events = ReviewStore(self._project).events.read()
        for name in "decision_log", "_name_index", "keys":
            vars(self).pop(name, None)

    @cached_property
    def _study_codes(self) -> set[str]:
        return set(RecordIdMap(self._project).records)

    @cached_property
    def sheets(self) -> dict[LabelKey, Label]:
        labels = build_merged_labels(self._stored_labels, self._catalog, self._study_codes)
        return {label.key: label for label in labels}

    @cached_property
    def trained(self) -> dict[LabelKey, TrainedLabel]:
        """Each label's model, which may be stored under an earlier spelling or category."""
        resolve_key = build_key_resolver({key: label.spellings for key, label in self.sheets.items()}, self._catalog)
        candidates: dict[LabelKey, dict[LabelKey, TrainedLabel]] = defaultdict(dict)
        for model in self.models.labels:
            candidates[resolve_key(model.category, model.name)][LabelKey(model.category, model.name)] = model
        trained = {}
        for key, models in candidates.items():
            for stored_key, model in models.items():
                if stored_key == key or len(models) == 1:
                    trained[key] = model
                elif key.category and stored_key.category not in ("", key.category):
                    trained[stored_key] = model  # One name in two categories is two labels.
        return dict(sorted(trained.items()))

    @cached_property
    def _spellings(self) -> dict[LabelKey, tuple[str, ...]]:
        model_spellings = {key: tuple(model.spellings) for key, model in self.trained.items()}
        return model_spellings | {key: label.spellings for key, label in self.sheets.items()}

    @cached_property
    def decision_log(self) -> DecisionLog:
        return DecisionLog(self._events, build_key_resolver(self._spellings, self._catalog))

    @cached_property
    def keys(self) -> list[LabelKey]:
        return sorted({*self._spellings, *self.decision_log.cases, *self.decision_log.sample_events})

    @cached_property
    def _name_index(self) -> LabelNameIndex:
        spellings = [
            *((variant.category, variant.label) for sheet in self._stored_labels.sheets for variant in sheet.variants),
            *((model.category, name) for model in self.models.labels for name in (model.name, *model.spellings)),
            *((event.category, event.label) for event in self._events if event.label),
        ]
        return LabelNameIndex({LabelKey(*spelling): () for spelling in spellings}, self._catalog)

    def find_keys(self, name: str) -> list[LabelKey]:
        """Return the labels that `name` denotes, in all categories unless it has the form `category:name`."""
        matches = {self.decision_log.resolve_label_key(*spelling) for spelling in self._name_index.find_keys(name)}
        return sorted(matches.intersection(self.keys)) if matches else []

    def build_training_labels(self) -> list[Label]:
        """Return the sheets' labels with review decisions applied. A reviewed expression is not trained."""
        labels = self.decision_log.apply_to_labels(self.sheets, self._study_codes)
        return [label for label in labels if label.key in self.sheets or label.key.category != EXPRESSION_CATEGORY]
