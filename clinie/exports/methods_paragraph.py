"""Generate a paper's methods paragraph from the project's data."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from clinie import __version__
from clinie.cleaning.settings import CleaningSettings
from clinie.common.errors import InputError
from clinie.common.messages import format_count
from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.labels.agreement import compute_agreements
from clinie.labels.label import LabelKey
from clinie.labels.recall_estimation import CONFIDENCE
from clinie.languages import PROFILES
from clinie.learning.evaluation.runner import EvaluationProtocol, evaluate_models
from clinie.learning.methods import Plan
from clinie.query.answer_resolver import AnswerResolver
from clinie.query.negative_sample import estimate_label_recall
from clinie.query.record_states import compute_states
from clinie.query.result_types import RecordState
from clinie.reading.settings import BUILTIN_ENGINES, ReadingSettings
from clinie.storage.clean_page_store import CleanPageStore
from clinie.storage.project import Project


def build_methods_paragraph(
    resolver: AnswerResolver, keys: Sequence[LabelKey], progress: ProgressReporter = ignore_progress
) -> str:
    sections = (
        _describe_text_processing(resolver.corpus.project),
        _describe_models(resolver, keys, progress),
        _describe_review(resolver, keys),
    )
    return " ".join(sentence for section in sections for sentence in section) + "\n"


def _describe_text_processing(project: Project) -> Iterator[str]:
    store, page_kind_counts, documents = CleanPageStore(project), Counter[str](), set()
    for study_code in (study_codes := store.get_signatures()):
        for page in store.read(study_code):
            page_kind_counts[page.kind] += 1
            documents.add(page.document)
    language = PROFILES[project.language].display_name
    yield (
        f"We processed {format_count(len(study_codes), f'{language}-language record')} "
        f"({format_count(len(documents), 'document')}, "
        f"{format_count(page_kind_counts.total(), 'page')}) with clinie {__version__}."
    )
    if page_kind_counts["scanned"]:
        reading_settings = project.get_settings(ReadingSettings)
        engine = (dict.fromkeys(BUILTIN_ENGINES, "Tesseract") | {"rapidocr": "RapidOCR"}).get(
            reading_settings.engine, reading_settings.engine
        )
        second_reader_clause = (
            ", with RapidOCR as second reader" if reading_settings.second_reader and engine != "RapidOCR" else ""
        )
        yield (
            f"Optical character recognition ({engine}{second_reader_clause}) read "
            f"{format_count(page_kind_counts['scanned'], 'scanned page')}."
        )
    if unread_count := page_kind_counts["poor"] + page_kind_counts["failed"]:
        yield f"Reading was poor or failed on {format_count(unread_count, 'page')}."
    yield (
        f"Identifiers were masked automatically (spelling correction: "
        f"{project.get_settings(CleaningSettings).spelling})."
    )
    yield (
        "A record was positive if the patient ever had the condition or event, or took the medication; denials, family "
        "history, warnings and allergies did not count."
    )


def _describe_models(resolver: AnswerResolver, keys: Sequence[LabelKey], progress: ProgressReporter) -> Iterator[str]:
    groups: dict[str, tuple[Plan, list[LabelKey]]] = {}
    for key in filter(resolver.labels.trained.__contains__, keys):
        run = resolver.labels.models.runs[resolver.labels.trained[key].run]
        plan = Plan(run.model, run.seed, run.recall, run.options)
        groups.setdefault(repr(plan), (plan, []))[1].append(key)
    if untrained_count := sum(key not in resolver.labels.trained for key in keys):
        yield f"For {format_count(untrained_count, 'label')}, names and synonyms were searched for without training."
    for plan, plan_keys in groups.values():
        objective = f"a recall of {plan.recall:g}" if plan.recall else "the best F1"
        record_count = max(resolver.labels.trained[key].labelled for key in plan_keys)
        yield (
            f"For {format_count(len(plan_keys), 'label')}, the {plan.model} model was trained on up to "
            f"{format_count(record_count, 'labelled record')} (seed {plan.seed}), with thresholds set for {objective}."
        )
        names = [f"{key.category}:{key.name}" for key in plan_keys if key in resolver.labels.sheets]
        with suppress(InputError):  # Too few labelled records for evaluation.
            yield from _describe_accuracy(resolver, plan, names, progress) if names else ()


def _describe_accuracy(
    resolver: AnswerResolver, plan: Plan, names: Sequence[str], progress: ProgressReporter
) -> Iterator[str]:
    evaluation = evaluate_models(
        resolver.corpus, {plan.model: plan}, EvaluationProtocol(seed=plan.seed), names, (), progress
    )
    row = [row for row in evaluation.iter_rows(per_label=False) if row["model"] == plan.model][-1]
    metric_phrases = [
        f"{title} {row[name]:.2f} (95% CI {row[f'{name}_low']:.2f} to {row[f'{name}_high']:.2f})"
        for name, title in (("ppv", "positive predictive value"), ("recall", "recall"), ("f1", "F1"))
        if row[name] is not None
    ]
    if metric_phrases:
        yield f"In {evaluation.method}, pooled over labels, it had {', '.join(metric_phrases)}."
        yield from evaluation.notes


def _describe_review(resolver: AnswerResolver, keys: Sequence[LabelKey]) -> Iterator[str]:
    cases = [
        case
        for key in keys
        for study_code, case in resolver.labels.decision_log.cases.get(key, {}).items()
        if study_code in resolver.records
    ]
    if reviewers := {event.reviewer for case in cases for event in case.events}:
        yield (
            f"In review, {format_count(len(reviewers), 'reviewer')} assessed "
            f"{format_count(len(cases), 'record-label pair')}."
        )
    for agreement in compute_agreements(cases):
        kappa = "undefined" if agreement.kappa is None else f"{agreement.kappa:.2f}"
        yield (
            f"Two blinded reviewers agreed on {agreement.agreed:,} of {format_count(agreement.items, 'pair')} "
            f"(Cohen's kappa {kappa})."
        )
    state_counts = Counter(
        state for label_states in compute_states(resolver, keys).values() for state in label_states.values()
    )
    yield (
        f"Of {format_count(state_counts.total(), 'record-label pair')}, {state_counts[RecordState.CONFIRMED]:,} "
        f"were confirmed positive by a "
        f"person, {state_counts[RecordState.PREDICTED]:,} were predicted positive but not confirmed, and "
        f"{state_counts[RecordState.UNSURE]:,} remained unsure."
    )
    for key in keys:
        if (estimate := estimate_label_recall(resolver, key, 1)) and estimate.recall is not None:
            sample_count = len(resolver.labels.decision_log.sample_events[key])
            yield (
                f"For {key.name}, a random sample of {estimate.read:,} of the "
                f"{format_count(estimate.pool, 'record')} called "
                f"negative{f' (the last of {sample_count} draws)' if sample_count > 1 else ''} held "
                f"{estimate.hits:,} positive or "
                f"unsure; with {format_count(estimate.found, 'confirmed positive')}, recall was at least "
                f"{math.floor(estimate.recall * 1000 + 1e-9) / 10:g}% (one-sided {CONFIDENCE:.0%} "
                f"hypergeometric bound, "
                "adjusted for sequential stopping)."
            )
