"""Find labels that conflict with the text."""

from collections.abc import Iterator

from clinie.common.errors import MissingPrerequisiteError
from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.labels.decision_log import DecisionLog
from clinie.labels.label import Label, get_labelled_records
from clinie.labels.label_set import LabelSet
from clinie.learning.corpus import resolve_label_term
from clinie.query.evidence_rows import AnswerRowBuilder
from clinie.search.decision import Decision
from clinie.search.query_evaluator import QueryAnswer, QueryEvaluator, QueryFilters, ResolvedTerm
from clinie.search.query_parser import QueryExpression
from clinie.search.searcher import Searcher
from clinie.storage.project import Project
from clinie.storage.record_id_map import RecordIdMap

CONFLICT_COLUMNS = ["record_id", "category", "label", "problem", "status", "document", "page", "evidence"]
_MIN_AFFIRMED_PROBABILITY = 0.75


def check_labels(
    project: Project, searcher: Searcher, progress: ProgressReporter = ignore_progress
) -> Iterator[dict[str, object]]:
    label_set = LabelSet(project, searcher.catalog)
    if not (labels := label_set.build_training_labels()):
        raise MissingPrerequisiteError("There are no labels yet", "labels import FILE")
    return _iter_conflicts(project, labels, label_set.decision_log, searcher, progress)


def _iter_conflicts(
    project: Project, labels: list[Label], decision_log: DecisionLog, searcher: Searcher, progress: ProgressReporter
) -> Iterator[dict[str, object]]:
    row_builder, records_by_code = AnswerRowBuilder(searcher, RecordIdMap(project)), searcher.index.by_study_code
    labelled_records = {records_by_code[study_code].id for study_code in get_labelled_records(labels)}
    evaluator = QueryEvaluator(project, searcher, QueryFilters(labelled_records))
    for label in progress(labels, "Checking", len(labels)):
        name, term = label.key.name, ResolvedTerm(resolve_label_term(searcher, label.key))
        result = evaluator.evaluate(QueryExpression.from_term(name), {name: term})
        answers = {searcher.index.records[answer.record].study_code: answer for answer in result.answers}
        # Skip reviewed records: the reviewer has already seen the text.
        reviewed = decision_log.get_answers(label.key).keys()
        unreviewed = label.labelled - reviewed if reviewed else label.labelled
        for study_code in sorted(
            (label.positives | answers.keys()) & unreviewed, key=row_builder.record_id_map.get_record_id
        ):
            answer = answers.get(study_code) or QueryAnswer(records_by_code[study_code].id, Decision.from_text(0))
            if study_code in label.positives and not answer.decision.is_positive:
                is_contradicted = bool(answer.evidence) and answer.evidence[0].mention.assertion.probability < 0.5
                problem = "contradicted" if is_contradicted else "unsupported"
            elif study_code not in label.positives and answer.decision.probability >= _MIN_AFFIRMED_PROBABILITY:
                problem = "unlabelled"
            else:
                continue
            label_fields = {"category": label.key.category, "label": name, "problem": problem}
            yield {**row_builder.build_answer_row(answer, answer.primary_evidence), **label_fields}
