"""Train and store label models (`clinie train`)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from clinie import __version__
from clinie.common.errors import InputError, MissingPrerequisiteError
from clinie.common.messages import format_suggestion
from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.labels.label import Label, LabelKey
from clinie.labels.label_names import make_unknown_label_error
from clinie.labels.label_set import LabelSet
from clinie.learning.corpus import Corpus
from clinie.learning.methods import Plan, load_method
from clinie.learning.model_staleness import TrainingDataHasher, hash_supplement, hash_vocabulary
from clinie.search.query_parser import parse_query
from clinie.search.searcher import Searcher
from clinie.search.session import open_search_session
from clinie.storage.model_store import ModelStore, TrainedLabel, TrainingRun
from clinie.storage.project import Project
from clinie.terminology.terms import resolve_term
from clinie.text.words import split_words


@dataclass
class TrainingReport:
    labels: list[TrainedLabel]
    plan: Plan
    unmet_recall: Mapping[LabelKey, str] = field(default_factory=dict)
    """The reason, by label, that the target recall cannot be guaranteed."""


def train_labels(
    project: Project,
    names: Sequence[str] = (),
    plan: Plan | None = None,
    jobs: int | None = None,
    progress: ProgressReporter = ignore_progress,
) -> TrainingReport:
    """Train the labels in `names`, or all labels if it is empty."""
    with project.lock_for_writing(), open_search_session(project, progress) as searcher:
        label_set = LabelSet(project, searcher.catalog)
        labels = label_set.build_training_labels()
        if not (labels or names):
            raise MissingPrerequisiteError("There are no labels to learn from", "labels import FILE")
        requested_labels = _resolve_names(searcher, label_set, labels, names) if names else labels
        return train_selected_labels(
            Corpus(project, searcher, jobs), requested_labels, labels, plan or Plan(), progress
        )


def train_selected_labels(
    corpus: Corpus, requested_labels: Sequence[Label], labels: Sequence[Label], plan: Plan, progress: ProgressReporter
) -> TrainingReport:
    """Train `requested_labels`; `labels` is all project labels. The caller must hold the project's write lock."""
    from clinie.learning.thresholds import select_thresholds  # Lazy import: `run` rarely needs numpy.

    project, store, keys = corpus.project, ModelStore(corpus.project), {label.key for label in requested_labels}
    fitted = load_method(plan.model).fit(
        corpus, requested_labels, [other for other in labels if other.key not in keys], plan, progress
    )
    thresholds, unmet_recall = select_thresholds(fitted, requested_labels, plan.recall)
    run = TrainingRun(
        plan.model,
        plan.seed,
        plan.recall,
        dict(plan.options),
        project.language,
        __version__,
        hash_vocabulary(project),
        hash_supplement(project, plan.options),
    )
    run_name, hasher = store.save_run(run, fitted.model.save), TrainingDataHasher(corpus.index)
    trained = [
        TrainedLabel(
            *label.key,
            run=run_name,
            threshold=thresholds[label.key],
            positives=len(label.positives),
            labelled=len(label.labelled),
            data_digest=hasher.hash_label(label),
            basis=fitted.basis.get(label.key, ""),
            spellings=list(label.spellings),
            phrases=fitted.phrases.get(label.key, {}),
        )
        for label in requested_labels
    ]
    store.add({run_name: run}, trained, build_retention_filter(labels))
    return TrainingReport(trained, plan, unmet_recall)


def build_retention_filter(labels: Sequence[Label]) -> Callable[[TrainedLabel], bool]:
    """Return a predicate that drops models of labels removed from the sheets and keeps those that had no sheet here."""
    current_keys = {label.key for label in labels}
    return lambda trained_label: (
        (trained_label.category, trained_label.name) in current_keys
        or not (trained_label.data_digest and trained_label.labelled)
    )


def _resolve_names(
    searcher: Searcher, label_set: LabelSet, labels: Sequence[Label], names: Sequence[str]
) -> list[Label]:
    """Resolve `names`. One in no sheet becomes a label without records, unless it looks like a misspelled label."""
    labels_by_key = {label.key: label for label in labels}
    selected: dict[LabelKey, Label] = {}
    for name in names:
        keys = label_set.find_keys(name)
        if label_set.sheets.keys().isdisjoint(keys) and parse_query(name).has_operators:
            raise InputError(f'"{name}" is a query expression, which has no model. Train each of its terms.')
        if not keys:
            term, stems = resolve_term(searcher.catalog, name), searcher.stems.stem_text(name)
            is_known = term.concepts or all(map(searcher.index.has_stem, stems))
            suggestion = format_suggestion(name, (label.key.name for label in labels))
            if not split_words(name) or (suggestion and not is_known):
                raise make_unknown_label_error(name, labels_by_key, "`clinie labels list` lists them.")
            keys = [LabelKey(term.category, name)]
        selected |= {key: labels_by_key.get(key) or Label(key, frozenset(), frozenset()) for key in keys}
    return list(selected.values())
