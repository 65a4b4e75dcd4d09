"""Read-only project status: completed stages and the next command."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field

from clinie.cleaning.stage import list_stale_records
from clinie.labels.label import Label, LabelKey
from clinie.labels.label_set import LabelSet
from clinie.labels.project_labels import has_labels
from clinie.learning.model_staleness import find_stale_models
from clinie.reading.sources import PendingChanges, find_pending_changes
from clinie.search.index import SentenceIndex, open_index
from clinie.search.index_builder import is_index_current
from clinie.storage.clean_page_store import CleanPageStore
from clinie.storage.model_store import ModelIndex, ModelStore
from clinie.storage.page_store import PageProblem, PageStore
from clinie.storage.pages import PageKind
from clinie.storage.project import Project
from clinie.storage.record_id_map import RecordIdMap
from clinie.terminology.catalog import ConceptCatalog


@dataclass
class ProjectStatus:
    record_count: int
    document_count: int = 0
    page_counts: Mapping[PageKind, int] = field(default_factory=dict)
    problems: list[PageProblem] = field(default_factory=list)
    unread: PendingChanges = field(default_factory=PendingChanges)
    cleaned_count: int = 0
    stale_record_count: int = 0
    labels: list[Label] = field(default_factory=list)
    models: ModelIndex = field(default_factory=ModelIndex)
    stale: Mapping[LabelKey, str] = field(default_factory=dict)

    @property
    def untrained(self) -> list[LabelKey]:
        trained = {(label.category, label.name) for label in self.models.labels}
        return [label.key for label in self.labels if label.key not in trained]

    @property
    def next_command(self) -> str:
        if self.unread:
            return "clinie run"
        if not self.record_count:
            return "copy the charts into documents/, one directory for each patient, then: clinie run"
        if self.stale_record_count:
            return "clinie clean"
        if self.stale:
            return "clinie run"
        if self.untrained:
            return "clinie train"
        return "clinie predict" if self.models.labels else 'clinie query "TERM", or clinie labels import FILE'


def get_project_status(project: Project) -> ProjectStatus:
    status = ProjectStatus(
        len(RecordIdMap(project).records), cleaned_count=len(CleanPageStore(project).get_signatures())
    )
    if project.has_private_store or not status.cleaned_count:
        status.unread = find_pending_changes(project)
    if project.has_private_store:
        page_store = PageStore(project)
        status.document_count = page_store.count_documents()
        status.page_counts = page_store.count_pages_by_kind()
        status.problems = page_store.get_problems()
        status.stale_record_count = len(list_stale_records(project))
    status.models = ModelStore(project).read()
    if has_labels(project) or status.models.labels:
        with closing(ConceptCatalog(project)) as catalog, closing(open_index(project)) as database:
            label_set = LabelSet(project, catalog)
            status.labels = label_set.build_training_labels()
            if is_index_current(project, database):
                stale = find_stale_models(project, SentenceIndex(database), label_set)
                models = ((label_set.trained[key], reason) for key, reason in stale.items())
                status.stale = {LabelKey(model.category, model.name): reason for model, reason in models}
    return status
