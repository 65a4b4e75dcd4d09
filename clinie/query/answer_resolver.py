"""The one place that decides a record's answer: review, else sheet, else model, else text."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import TYPE_CHECKING

from clinie.common.errors import InputError
from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.labels.label import LabelKey
from clinie.labels.label_names import EXPRESSION_CATEGORY
from clinie.labels.label_set import LabelSet
from clinie.labels.merging import normalize_label_name
from clinie.learning.corpus import Corpus, resolve_label_term
from clinie.learning.model_staleness import find_stale_models
from clinie.query.review_marks import resolve_marks
from clinie.query.score_cache import CachedScore, CachedScores, get_model_scores
from clinie.query.term_resolver import TermResolver
from clinie.search.decision import Decision, combine_any
from clinie.search.mentions import Mention, compute_record_probability, remove_weak_aliases, select_display_mention
from clinie.search.partitions import RecordPartition, map_partitions
from clinie.search.query_evaluator import QueryAnswer, QueryAnswerSet, QueryEvaluator, QueryFilters, ResolvedTerm
from clinie.search.query_parser import QueryExpression, parse_canonical_text, parse_natural_language, parse_query
from clinie.search.searcher import Searcher
from clinie.storage.project import Project
from clinie.terminology.concept_tables import normalize_category
from clinie.terminology.terms import Term, lookup_concepts

if TYPE_CHECKING:
    from clinie.search.semantic_index import SemanticIndex

_HUMAN_DECISIONS = {
    (source, answer): Decision(answer, float(answer), source)
    for source in ("label", "review")
    for answer in (False, True)
}


class AnswerResolver:
    """Answers labels and query expressions. Every term is answered as a label, whether or not a sheet names it."""

    def __init__(
        self,
        corpus: Corpus,
        progress: ProgressReporter = ignore_progress,
        filters: QueryFilters | None = None,
        semantic_index: SemanticIndex | None = None,
    ) -> None:
        self.corpus, self.progress, self.records = corpus, progress, corpus.index.by_study_code
        self.labels = LabelSet(corpus.project, corpus.searcher.catalog)
        self.term_resolver = TermResolver(corpus.searcher.catalog, self.labels.models, semantic_index)
        self.get_term = cache(partial(resolve_label_term, corpus.searcher))
        self._evaluator = QueryEvaluator(corpus.project, corpus.searcher, filters or QueryFilters(), corpus.jobs)
        self._model_scores: CachedScores = {}
        self._text_scores: CachedScores = {}
        self._expression_answers: dict[LabelKey, tuple[QueryAnswerSet, dict[int, QueryAnswer]]] = {}

    def decide_answer(self, key: LabelKey, study_code: str, probability: float | None = None) -> Decision:
        """Return a record's answer. `probability` is its model or text score, if the caller has computed it."""
        return self.get_human_decision(key, study_code) or self.predict_answer(key, study_code, probability)

    def get_human_decision(self, key: LabelKey, study_code: str) -> Decision | None:
        """Return the reviewers' answer, else the sheet's. An unsure or disputed review decides nothing."""
        if (case := self.labels.decision_log.get_case(key, study_code)) and case.answer is not None:
            return _HUMAN_DECISIONS["review", case.answer]
        if (sheet := self.labels.sheets.get(key)) and study_code in sheet.labelled:
            return _HUMAN_DECISIONS["label", study_code in sheet.positives]
        return None

    def predict_answer(self, key: LabelKey, study_code: str, probability: float | None = None) -> Decision:
        """Return the model's answer, else the text's. An expression's terms are each decided in full."""
        if not self.has_model(key) and parse_label_expression(key):
            return self.get_expression_answer(key, study_code).decision
        if probability is None:
            probability = score.probability if (score := self.get_scores(key).get(study_code)) else 0
        if self.has_model(key):
            return Decision(probability >= self.labels.trained[key].threshold, probability, "model")
        return Decision.from_text(probability)

    def has_model(self, key: LabelKey) -> bool:
        return key in self.labels.trained and not self.labels.trained[key].is_void

    def get_human_answers(self, key: LabelKey) -> dict[str, bool | None]:
        """Return the answer of each record that is in a sheet or was reviewed. None means unsure or disputed."""
        sheet, cases = self.labels.sheets.get(key), self.labels.decision_log.cases.get(key, {})
        return {
            study_code: decision.is_positive if (decision := self.get_human_decision(key, study_code)) else None
            for study_code in (*(sheet.labelled if sheet else ()), *cases)
            if study_code in self.records
        }

    def get_human_positives(self, key: LabelKey) -> set[str]:
        sheet, cases = self.labels.sheets.get(key), self.labels.decision_log.cases.get(key, {})
        candidates = (code for code in (*(sheet.positives if sheet else ()), *cases) if code in self.records)
        return {
            code for code in candidates if (decision := self.get_human_decision(key, code)) and decision.is_positive
        }

    def get_predicted_positives(self, key: LabelKey) -> set[str]:
        """Return the study codes for which `predict_answer` is positive."""
        scores = self.get_scores(key).items()
        return {code for code, score in scores if self.predict_answer(key, code, score.probability).is_positive}

    def get_supporting_mentions(self, key: LabelKey, study_code: str) -> tuple[list[Mention], Mention | None]:
        """Return the mentions marked in review and the one behind a positive prediction. A search may miss both."""
        score = self.get_scores(key).get(study_code)
        is_predicted = self.predict_answer(key, study_code).is_positive
        predicted_mention = score.load_mention(self.corpus, study_code) if score and is_predicted else None
        return self.get_marks(key, study_code), predicted_mention

    def get_marks(self, key: LabelKey, study_code: str) -> list[Mention]:
        case = self.labels.decision_log.get_case(key, study_code)
        return resolve_marks(self.corpus, study_code, case.marks) if case else []

    def get_scores(self, key: LabelKey) -> dict[str, CachedScore]:
        """Return the model's scores by study code, or the text's if `key` has no model."""
        if not self.has_model(key):
            return self.get_text_scores(key)
        self.prefetch_model_scores([key])
        return self._model_scores[key]

    def get_text_scores(self, key: LabelKey) -> dict[str, CachedScore]:
        """Return the probability and best mention of each record that has a mention or satisfies the expression."""
        self.prefetch_text_scores([key])
        return self._text_scores[key]

    def prefetch_model_scores(self, keys: Iterable[LabelKey], *, incremental: bool = False) -> None:
        """Score `keys` together, which is much faster than scoring each separately."""
        if pending := [key for key in dict.fromkeys(keys) if key not in self._model_scores and self.has_model(key)]:
            self._model_scores |= get_model_scores(
                self.corpus, self.labels, pending, self.progress, incremental=incremental
            )

    def prefetch_text_scores(self, keys: Iterable[LabelKey]) -> None:
        corpus, terms = self.corpus, {}
        for key in (key for key in keys if key not in self._text_scores):
            if parse_label_expression(key):
                self._text_scores[key] = {
                    corpus.index.records[record].study_code: CachedScore.from_mention(
                        decision.probability, evidence[0].mention if evidence else None
                    )
                    for record, decision, evidence, _ in self.get_expression_answers(key).answers
                }
            else:
                terms[key] = self.get_term(key)
        if terms:
            batches = corpus.partition_records(corpus.index.records, len(terms))
            results = map_partitions(corpus.project, corpus.searcher, partial(_score_text, terms), batches, corpus.jobs)
            scores: CachedScores = {key: {} for key in terms}
            for batch_scores in self.progress(results, "Finding mentions", len(batches)):
                for key in terms:
                    scores[key] |= batch_scores[key]
            self._text_scores |= scores

    def get_expression_answers(self, key: LabelKey) -> QueryAnswerSet:
        """Return the evaluation of the expression that `key` names, without the decisions on `key` itself."""
        return self._evaluate_label(key)[0]

    def get_expression_answer(self, key: LabelKey, study_code: str) -> QueryAnswer:
        record = self.records[study_code].id
        return self._evaluate_label(key)[1].get(record) or QueryAnswer(record, Decision.from_text(0))

    def _evaluate_label(self, key: LabelKey) -> tuple[QueryAnswerSet, dict[int, QueryAnswer]]:
        if key not in self._expression_answers:
            result = self._evaluate(parse_label_expression(key) or QueryExpression.from_term(key.name), exhaustive=True)
            self._expression_answers[key] = result, {answer.record: answer for answer in result.answers}
        return self._expression_answers[key]

    def reload_decisions(self) -> None:
        """Read the review log again, and discard the answers of expressions if another label's decisions changed."""
        previous_events = {event.id: event for event in self.labels.decision_log.events}
        self.labels.reload_decisions()
        events = {event.id: event for event in self.labels.decision_log.events}
        changed = ((previous_events | events)[event_id] for event_id in previous_events.keys() ^ events.keys())
        if any(event.category != EXPRESSION_CATEGORY for event in changed):
            for key in self._expression_answers:
                self._text_scores.pop(key, None)
            self._expression_answers.clear()

    def get_stale_models(self, keys: Iterable[LabelKey]) -> dict[LabelKey, str]:
        """Return the reason for each stale model of `keys`, or of the terms of those that name an expression."""
        keys = list(keys)
        expressions = list(filter(None, map(parse_label_expression, keys)))
        keys += (key for expression in expressions for key in self.find_operand_keys(expression))
        stale = find_stale_models(self.corpus.project, self.corpus.index, self.labels)
        return {key: stale[key] for key in keys if key in stale}

    def normalize_expression(self, expression: QueryExpression) -> QueryExpression:
        """Rewrite a question in plain words with operators."""
        catalog = self.corpus.searcher.catalog
        return parse_natural_language(
            expression, lambda text: bool(lookup_concepts(catalog, text) or self.find_term_keys(text))
        )

    def resolve_keys(self, text: str) -> list[LabelKey]:
        """Return the labels that the expression `text` denotes, or a new key if there are none."""
        keys = self.labels.find_keys(text)
        if any(text in (key.name, f"{key.category}:{key.name}") for key in keys):  # A label's name need not parse.
            return keys
        expression = self.normalize_expression(parse_query(text))
        name = expression.to_canonical_text()
        if expression.has_operators:
            return self._find_expression_keys(expression) or [LabelKey(EXPRESSION_CATEGORY, name)]
        return self.find_term_keys(name) or [LabelKey(self.get_term(LabelKey("", name)).category, name)]

    def find_operand_keys(self, expression: QueryExpression) -> list[LabelKey]:
        """Return every label that the answer to `expression` depends on."""
        terms = *expression.terms, *expression.parse_anchor_terms()
        return [*(key for text in terms for key in self.find_term_keys(text)), *self._find_expression_keys(expression)]

    def find_term_keys(self, text: str) -> list[LabelKey]:
        """Return the labels that the single term `text` names. A sheet's `Nausea AND vomiting` is also a phrase."""
        return [
            key
            for key in self.labels.find_keys(text)
            if not parse_label_expression(key) or (key in self.labels.sheets and key.name.lower() == text.lower())
        ]

    def _find_expression_keys(self, expression: QueryExpression) -> list[LabelKey]:
        """Return the labels that name `expression`, in any order and spelling of its terms."""
        if not expression.has_operators:
            return []
        normalize = partial(normalize_label_name, self.corpus.searcher.catalog)

        def get_identity(other: QueryExpression) -> Hashable:
            conjunctions = (
                frozenset((normalize(term), is_excluded) for term, is_excluded in operands)
                for operands in other.alternatives
            )
            return frozenset(conjunctions), frozenset(map(normalize, other.parse_anchor_terms()))

        identity = get_identity(expression)
        return [
            key
            for key in self.labels.keys
            if (other := parse_label_expression(key)) and get_identity(other) == identity
        ]

    def resolve_expression(
        self, expression: QueryExpression, *, exhaustive: bool = False, text_only: bool = False
    ) -> QueryAnswerSet:
        """Answer a normalized `expression` within the filters. `text_only` ignores sheets, models and review."""
        if text_only or not self.find_operand_keys(expression):
            return self._evaluate(expression, exhaustive=exhaustive, text_only=True)
        result = self._evaluate(expression, exhaustive=exhaustive)
        if keys := self._find_expression_keys(expression):
            self._apply_label_decisions(keys, result)
        positives = result.positives
        text_positives = self._evaluate(expression, exhaustive=exhaustive, text_only=True).positives
        result.overruled = {record: record in positives for record in positives ^ text_positives}
        return result

    def _apply_label_decisions(self, keys: Sequence[LabelKey], result: QueryAnswerSet) -> None:
        """Overrule `result` where the whole expression was labelled or reviewed under `keys`."""
        answers = {answer.record: answer for answer in result.answers}
        requested_records = self._evaluator.filters.records
        has_exclusion = any(operand.is_excluded for operands in result.expression.alternatives for operand in operands)
        for study_code, record in self.records.items():
            if any(self.has_model(key) or self.get_human_decision(key, study_code) for key in keys):
                decision = combine_any(self.decide_answer(key, study_code) for key in keys)
                # A date filter only removes positives, unless it narrows a NOT operand.
                if self._evaluator.filters.requires_dates and (decision.is_positive or has_exclusion):
                    continue
                result.undated.discard(record.id)
                if record.id in answers:
                    answers[record.id] = answers[record.id]._replace(decision=decision)
                elif decision.is_positive and (requested_records is None or record.id in requested_records):
                    answers[record.id] = QueryAnswer(record.id, decision)
        result.answers = list(answers.values())

    def _evaluate(
        self, expression: QueryExpression, *, exhaustive: bool = False, text_only: bool = False
    ) -> QueryAnswerSet:
        terms = {text: self._resolve_operand(text, text_only) for text in expression.terms}
        anchor_terms = [self._resolve_operand(text, text_only) for text in expression.parse_anchor_terms()]
        return self._evaluator.evaluate(expression, terms, anchor_terms, exhaustive=exhaustive)

    def _resolve_operand(self, text: str, text_only: bool) -> ResolvedTerm:
        """Where labels of several categories have the name `text`, a yes needs any of them and a no needs all."""
        keys = self.find_term_keys(text) if ":" in text or not text_only else []
        if text_only or not keys:
            name = text.partition(":")[2].strip() if keys and ":" not in keys[0].name else text
            return ResolvedTerm(self.term_resolver.resolve(name, use_learned=False))
        supporting_mentions: dict[int, list[Mention]] = {}
        for key in keys:
            predicted_codes = self.get_predicted_positives(key) if self.has_model(key) else set()
            for study_code in predicted_codes | self.get_human_positives(key):
                mentions = supporting_mentions.setdefault(self.records[study_code].id, [])
                mentions += self.get_marks(key, study_code)
                if study_code in predicted_codes:
                    mentions += filter(None, [self.get_scores(key)[study_code].load_mention(self.corpus, study_code)])

        def decide_record(record: int, text_probability: float) -> Decision:
            study_code = self.corpus.index.records[record].study_code
            return combine_any(
                self.decide_answer(key, study_code, None if self.has_model(key) else text_probability) for key in keys
            )

        category, name = keys[0]
        term = self.term_resolver.resolve(
            name, normalize_category(category), use_learned=all(map(self.has_model, keys))
        )
        return ResolvedTerm(term, decide_record, supporting_mentions)


@cache
def parse_label_expression(key: LabelKey) -> QueryExpression | None:
    """Return the expression that `key` names, or None if its name is a plain term."""
    with suppress(InputError):
        expression = (parse_canonical_text if key.category == EXPRESSION_CATEGORY else parse_query)(key.name)
        if expression.has_operators:
            return expression
    return None


def _score_text(terms: Mapping[LabelKey, Term], _: Project, searcher: Searcher, batch: RecordPartition) -> CachedScores:
    return {
        key: {
            searcher.index.records[record].study_code: CachedScore.from_mention(
                compute_record_probability(mentions), best_mention
            )
            for record, mentions in searcher.find_mentions(remove_weak_aliases(term), batch).items()
            if (best_mention := select_display_mention(mentions))
        }
        for key, term in terms.items()
    }
