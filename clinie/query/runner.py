"""Execute queries and build their result rows (`clinie query`)."""

import datetime
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from clinie.common.errors import InputError
from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.labels.label import LabelKey
from clinie.learning.corpus import Corpus
from clinie.query.answer_resolver import AnswerResolver
from clinie.query.evidence_rows import EVIDENCE_COLUMNS, AnswerRow, AnswerRowBuilder
from clinie.search.query_evaluator import QueryAnswer, QueryAnswerSet, QueryFilters, TermMention
from clinie.search.query_parser import QueryExpression
from clinie.search.searcher import Searcher
from clinie.storage.project import Project
from clinie.storage.record_id_map import RecordIdMap

QUERY_COLUMNS = ["record_id", "term", "probability", "positive", *EVIDENCE_COLUMNS, "source", "unread_pages"]


class QueryRow(AnswerRow):
    term: str


@dataclass(frozen=True)
class QueryOptions:
    records: Sequence[str] = ()
    since: datetime.date | None = None
    until: datetime.date | None = None
    after: str | None = None
    within: int | None = None
    negatives: bool = False
    """Include the records that mention a term without affirming it."""
    every: bool = False
    """Output a row for each mention instead of each record's best mention."""
    encoder: str | None = None
    """The encoder directory for semantic matching: "" for the downloaded encoder, None to disable."""
    source: str | None = None
    """With the value "text", sheets, models and review are ignored."""
    jobs: int | None = None


class QueryRunner:
    def __init__(
        self, project: Project, searcher: Searcher, options: QueryOptions, progress: ProgressReporter = ignore_progress
    ) -> None:
        self.searcher, self.options = searcher, options
        self.row_builder = AnswerRowBuilder(searcher, record_id_map := RecordIdMap(project))
        index = searcher.index
        requested_records = {
            index.by_study_code[record_id_map.get_study_code(record_id)].id for record_id in options.records
        }
        self.records = [
            record for record in index.records.values() if not requested_records or record.id in requested_records
        ]
        start_date, end_date = options.since or datetime.date.min, options.until or datetime.date.max
        if options.within is not None and options.within < 0:
            raise InputError("--within must be a non-negative number of days.")
        if start_date > end_date:
            raise InputError(f"--since {start_date} is after --until {end_date}. Swap them.")

        def is_in_period(record: int, shifted_date: datetime.date) -> bool:
            return (
                start_date
                <= (record_id_map.restore_date(index.records[record].study_code, shifted_date) or shifted_date)
                <= end_date
            )

        has_period = bool(options.since or options.until)
        if has_period and not project.has_private_store:
            raise InputError("Without private/, dates are shifted, so --since and --until cannot be used. Omit them.")
        if options.source not in (None, "text"):
            raise InputError(f'Unknown source "{options.source}". The only source to choose is "text".')
        semantic_index = None
        if options.encoder is not None:
            from clinie.search.semantic_index import open_semantic_index

            semantic_index = open_semantic_index(project, searcher, options.encoder, progress)
        filters = QueryFilters(requested_records or None, is_in_period if has_period else None, options.within)
        self.resolver = AnswerResolver(Corpus(project, searcher, options.jobs), progress, filters, semantic_index)
        self.stale_models: dict[LabelKey, str] = {}
        """The stale models that the answers depend on, with the reasons."""

    def run_queries(self, expressions: Sequence[QueryExpression]) -> Iterator[QueryAnswerSet]:
        """Answer `expressions` lazily, after validating all of them."""
        resolver, expressions = self.resolver, list(map(self._normalize_query, expressions))
        keys = [] if self.options.source else [key for each in expressions for key in resolver.find_operand_keys(each)]
        if any(key in resolver.labels.trained for key in keys):
            resolver.prefetch_model_scores(keys)
            self.stale_models = resolver.get_stale_models(keys)
        return map(self._run_query, expressions)

    def _normalize_query(self, expression: QueryExpression) -> QueryExpression:
        options, expression = self.options, self.resolver.normalize_expression(expression)
        if expression.after and options.after:
            raise InputError(f'"{expression.text}" already has an AFTER clause. Omit --after.')
        expression = expression._replace(after=expression.after or options.after)
        has_pair = any(sum(not operand.is_excluded for operand in operands) > 1 for operands in expression.alternatives)
        if options.within is not None and not (expression.after or has_pair):
            raise InputError("--within counts days from another term. Add --after TERM, or join terms with AND.")
        expression.parse_anchor_terms()
        return expression

    def _run_query(self, expression: QueryExpression) -> QueryAnswerSet:
        result = self.resolver.resolve_expression(
            expression, exhaustive=self.options.every, text_only=self.options.source == "text"
        )
        result.answers.sort(key=self.row_builder.get_sort_key)
        return result

    def filter_answers(self, result: QueryAnswerSet) -> list[QueryAnswer]:
        return [answer for answer in result.answers if answer.decision.is_positive or self.options.negatives]

    def iter_rows(self, results: Iterable[QueryAnswerSet]) -> Iterator[QueryRow]:
        return (
            row
            for result in results
            for answer in self.filter_answers(result)
            for row in self.iter_answer_rows(result, answer)
        )

    def iter_answer_rows(self, result: QueryAnswerSet, answer: QueryAnswer) -> Iterator[QueryRow]:
        """Yield one row, or with `options.every`, one for each mention in chart order."""
        evidence_by_location = {
            (evidence.mention.sentence.id, evidence.mention.start): evidence for evidence in answer.all_evidence
        }
        ordered_evidence = (
            evidence
            for _, evidence in sorted(evidence_by_location.items())
            if self.options.negatives or evidence.mention.is_affirmed
        )
        # A record that a reviewer confirmed may have no affirmed mention, and still needs its row.
        evidence_items: list[TermMention | None] = [*ordered_evidence] if self.options.every else []
        for evidence in evidence_items or [answer.primary_evidence]:
            yield {"term": result.expression.text, **self.row_builder.build_answer_row(answer, evidence)}
