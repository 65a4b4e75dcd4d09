"""Train new labels, and retrain stale ones with their previous plan."""

from collections import defaultdict

import msgspec

from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.labels.label import Label
from clinie.labels.label_set import LabelSet
from clinie.labels.project_labels import has_labels
from clinie.learning.corpus import Corpus
from clinie.learning.methods import Plan
from clinie.learning.model_staleness import find_stale_models
from clinie.learning.training import TrainingReport, build_retention_filter, train_selected_labels
from clinie.search.session import open_search_session
from clinie.storage.clean_page_store import CleanPageStore
from clinie.storage.model_store import ModelStore, TrainingRun
from clinie.storage.project import Project


def train_pending_labels(
    project: Project, jobs: int | None = None, progress: ProgressReporter = ignore_progress
) -> list[TrainingReport]:
    store = ModelStore(project)
    if not ((has_labels(project) or store.read().labels) and CleanPageStore(project).get_signatures()):
        return []
    with project.lock_for_writing(), open_search_session(project, progress) as searcher:
        label_set = LabelSet(project, searcher.catalog)
        labels, models, trained = label_set.build_training_labels(), label_set.models, label_set.trained
        stale = find_stale_models(project, searcher.index, label_set)
        labels_by_plan: dict[bytes, list[Label]] = defaultdict(list)
        for label in labels:
            if label.key not in trained:
                labels_by_plan[msgspec.json.encode(Plan())].append(label)
            elif label.key in stale:
                labels_by_plan[_encode_plan(models.runs[trained[label.key].run])].append(label)
        # A label that was trained without a sheet is absent from `labels`.
        for key in stale.keys() - {label.key for label in labels}:
            if not trained[key].labelled:
                labels_by_plan[_encode_plan(models.runs[trained[key].run])].append(Label(key, frozenset(), frozenset()))
        if stale and not labels_by_plan:
            store.add({}, [], build_retention_filter(labels))
        corpus = Corpus(project, searcher, jobs)
        plans = ((msgspec.json.decode(plan, type=Plan), plan_labels) for plan, plan_labels in labels_by_plan.items())
        return [train_selected_labels(corpus, plan_labels, labels, plan, progress) for plan, plan_labels in plans]


def _encode_plan(run: TrainingRun) -> bytes:
    return msgspec.json.encode(Plan(run.model, run.seed, run.recall, run.options))
