"""Evaluates a query expression for each record, subject to date and record filters."""

import datetime
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import NamedTuple

from clinie.search.decision import Decision, combine_all, combine_any
from clinie.search.medication_attributes import extract_attributes
from clinie.search.mentions import (
    MIN_DISPLAY_STRENGTH,
    POSITIVE_THRESHOLD,
    Mention,
    compute_record_probability,
    remove_weak_aliases,
    select_best_mention,
)
from clinie.search.partitions import map_partitions, partition_records
from clinie.search.query_parser import QueryExpression, QueryOperand
from clinie.search.searcher import Searcher
from clinie.storage.project import Project
from clinie.terminology.terms import Term

_SENTENCES_PER_PARTITION = 60_000
"""Target number of sentences to read in one partition."""
_TYPICAL_SENTENCES_PER_RECORD = 10
"""Typical number of a record's sentences that are read before its answer is determined."""
_CACHED_TERM_COUNT = 8
_MAX_SERIAL_RECORDS = 1000
"""A study with at most this many records is searched without partitioning."""


class TermMention(NamedTuple):
    term: Term
    mention: Mention


class QueryAnswer(NamedTuple):
    record: int
    decision: Decision
    evidence: Sequence[TermMention] = ()
    """The best mention of each term that supports the answer."""
    all_evidence: Sequence[TermMention] = ()

    @property
    def primary_evidence(self) -> TermMention | None:
        return self.evidence[0] if self.evidence else None


class ResolvedTerm(NamedTuple):
    """An operand of an expression. The defaults give the text's own answer."""

    term: Term
    decide_answer: Callable[[int, float], Decision] = lambda _, probability: Decision.from_text(probability)
    """Return a record's answer, given the record and the probability of its mentions."""
    supporting_mentions: Mapping[int, Sequence[Mention]] = {}
    """For each record that a reviewer, sheet or model calls positive, the mentions that a search may miss."""


@dataclass(frozen=True)
class QueryFilters:
    records: Collection[int] | None = None
    period: Callable[[int, datetime.date], bool] | None = None
    """Returns whether a record's page with the given date is included."""
    within: int | None = None
    """Maximum days after a mention of the AFTER term or, without one, between the terms joined by AND."""

    @property
    def requires_dates(self) -> bool:
        return bool(self.period) or self.within is not None


@dataclass
class QueryAnswerSet:
    expression: QueryExpression
    terms: Mapping[str, Term]
    answers: list[QueryAnswer] = field(default_factory=list)
    """One for each record that is positive or has a mention."""
    undated: set[int] = field(default_factory=set)
    """Records that are negative only because a date is missing."""
    overruled: dict[int, bool] = field(default_factory=dict)
    """The answer of each record for which it differs from the text's own."""

    @property
    def positives(self) -> set[int]:
        return {answer.record for answer in self.answers if answer.decision.is_positive}


class _Anchors(NamedTuple):
    """The affirmed mentions of an expression's AFTER terms."""

    days: dict[int, list[int]]
    pages: set[int]
    names: set[str]


def _find_partition_mentions(
    term: Term, exhaustive: bool, _: Project, searcher: Searcher, records: Collection[int]
) -> dict[int, list[Mention]]:
    return searcher.find_mentions(term, records, exhaustive=exhaustive)


class QueryEvaluator:
    def __init__(self, project: Project, searcher: Searcher, filters: QueryFilters, jobs: int | None = None) -> None:
        self._project, self._searcher, self.filters, self._jobs = project, searcher, filters, jobs
        self._get_mentions = lru_cache(_CACHED_TERM_COUNT)(self._find_mentions)

    def evaluate(
        self,
        expression: QueryExpression,
        terms: Mapping[str, ResolvedTerm],
        anchor_terms: Sequence[ResolvedTerm] = (),
        *,
        exhaustive: bool = False,
    ) -> QueryAnswerSet:
        """Answer `expression`. `anchor_terms` are its AFTER terms. `exhaustive` finds every mention of each record."""
        requires_dates = self.filters.requires_dates or bool(anchor_terms)
        anchors = self._find_anchors(anchor_terms) if anchor_terms else None
        mentions_by_term = {text: self._collect_mentions(terms[text], exhaustive or requires_dates) for text in terms}
        records: Iterable[int] = self._searcher.index.records
        if not any(all(operand.is_excluded for operand in operands) for operands in expression.alternatives):
            records = {record for mentions in mentions_by_term.values() for record in mentions}
        result = QueryAnswerSet(expression, {text: terms[text].term for text in terms})
        for record in records:
            if self.filters.records is not None and record not in self.filters.records:
                continue
            mentions = {text: mentions_by_term[text].get(record, []) for text in terms}
            evaluate_record = partial(self._evaluate_record, record, expression, terms, mentions, anchors)
            answer = evaluate_record(accept_undated=False)
            if requires_dates and not answer.decision.is_positive:
                undated_answer = evaluate_record(accept_undated=True)
                if undated_answer.decision.is_positive:
                    result.undated.add(record)
                    answer = undated_answer._replace(decision=Decision.from_text(POSITIVE_THRESHOLD - 0.01))
            if answer.decision.is_positive or answer.evidence:
                result.answers.append(answer)
        return result

    def _collect_mentions(self, resolved_term: ResolvedTerm, exhaustive: bool) -> dict[int, list[Mention]]:
        mentions = self._get_mentions(resolved_term.term, exhaustive)
        return mentions | {
            record: [*mentions.get(record, ()), *supporting_mentions]
            for record, supporting_mentions in resolved_term.supporting_mentions.items()
        }

    def _find_anchors(self, anchor_terms: Sequence[ResolvedTerm]) -> _Anchors:
        affirmed: dict[int, list[Mention]] = defaultdict(list)
        for anchor in anchor_terms:
            for record, mentions in self._collect_mentions(anchor, True).items():
                if anchor.decide_answer(record, compute_record_probability(mentions)).is_positive:
                    affirmed[record] += [mention for mention in mentions if mention.is_affirmed]
        return _Anchors(
            {record: self._get_affirmed_days(mentions) or [0] for record, mentions in affirmed.items()},
            {mention.sentence.page for mentions in affirmed.values() for mention in mentions},
            {self._searcher.stems.get_phrase_key(alias.text) for term, *_ in anchor_terms for alias in term.aliases},
        )

    def _find_mentions(self, term: Term, exhaustive: bool) -> dict[int, list[Mention]]:
        term = remove_weak_aliases(term)
        searcher, records = self._searcher, self._searcher.index.records
        if self.filters.records is not None or len(records) <= _MAX_SERIAL_RECORDS:
            return searcher.find_mentions(term, self.filters.records, exhaustive=exhaustive)
        sentences_per_record = searcher.estimate_sentence_count(term) / len(records)
        cost = (
            sentences_per_record if exhaustive else min(sentences_per_record, _TYPICAL_SENTENCES_PER_RECORD)
        ) / _SENTENCES_PER_PARTITION
        partitions = partition_records(records.values(), lambda _: cost, self._jobs)
        task = partial(_find_partition_mentions, term, exhaustive)
        return {
            record: mentions
            for partition_mentions in map_partitions(self._project, searcher, task, partitions, self._jobs)
            for record, mentions in partition_mentions.items()
        }

    def _evaluate_record(
        self,
        record: int,
        expression: QueryExpression,
        terms: Mapping[str, ResolvedTerm],
        mentions: Mapping[str, list[Mention]],
        anchors: _Anchors | None,
        accept_undated: bool,
    ) -> QueryAnswer:
        decisions = {
            text: terms[text].decide_answer(record, compute_record_probability(mentions[text])) for text in terms
        }
        requires_dates = self.filters.requires_dates or anchors is not None
        undated_terms, accept_undated_yes = set(), False
        if requires_dates:
            # A yes from a reviewer, sheet or model has no date unless a mention affirms the term.
            undated_terms = {
                text
                for text in terms
                if decisions[text].is_positive and not any(mention.is_affirmed for mention in mentions[text])
            }
            accept_undated_yes = accept_undated and (anchors is None or record in anchors.days)
            is_included = partial(self._matches_filters, anchors=anchors, accept_undated=accept_undated)
            mentions = {text: list(filter(is_included, mentions[text])) for text in terms}
        alternatives = []
        for operands in expression.alternatives:
            # An undated yes counts against the record unless undated evidence is accepted, and then in its favour.
            kept_terms = {
                text for text, is_excluded in operands if text in undated_terms and is_excluded != accept_undated_yes
            }
            is_unconstrained = anchors is not None or (accept_undated_yes and bool(kept_terms))
            counted = mentions if is_unconstrained else self._filter_cooccurring(operands, mentions, accept_undated)
            operand_decisions, evidence, all_evidence = [], [], []
            for text, is_excluded in operands:
                decision = decisions[text]
                if requires_dates and text not in kept_terms and (decision.is_positive or decision.source == "text"):
                    decision = Decision.from_text(compute_record_probability(counted[text]))
                operand_decisions.append(~decision if is_excluded else decision)
                displayed = [mention for mention in counted[text] if mention.strength >= MIN_DISPLAY_STRENGTH]
                if decision.is_positive and not displayed:  # A model can rest on a weak mention.
                    displayed = counted[text]
                if displayed and not is_excluded:
                    evidence.append(TermMention(terms[text].term, select_best_mention(displayed)))
                    all_evidence += [TermMention(terms[text].term, mention) for mention in displayed]
            alternatives.append(QueryAnswer(record, combine_all(operand_decisions), evidence, all_evidence))
        if len(alternatives) == 1:
            return alternatives[0]
        return QueryAnswer(
            record,
            combine_any(answer.decision for answer in alternatives),
            max(alternatives, key=lambda answer: (*answer.decision[:2], bool(answer.evidence))).evidence,
            [item for answer in alternatives for item in answer.all_evidence],
        )

    def _get_date(self, mention: Mention) -> datetime.date | None:
        return self._searcher.index.get_page_location(mention.sentence.page).date

    def _get_affirmed_days(self, mentions: Sequence[Mention]) -> list[int]:
        """Return the sorted date ordinals of the affirmed `mentions`; 0 denotes an undated mention."""
        dates = {self._get_date(mention) for mention in mentions if mention.is_affirmed}
        return sorted(date.toordinal() if date else 0 for date in dates)

    def _matches_filters(self, mention: Mention, anchors: _Anchors | None, accept_undated: bool) -> bool:
        filters, date = self.filters, self._get_date(mention)
        if filters.period and not (filters.period(mention.record, date) if date else accept_undated):
            return False
        if anchors is None:
            return True
        if not (days := anchors.days.get(mention.record)):
            return False
        if mention.sentence.page in anchors.pages:  # The same page implies the same day, even if undated.
            return True
        attributed_drug = (
            extract_attributes(mention, False, self._searcher).attributed_drug if filters.within is None else ""
        )
        if attributed_drug and self._searcher.stems.get_phrase_key(attributed_drug) in anchors.names:
            return True
        if date is None or (accept_undated and days[0] == 0):
            return accept_undated
        preceding_days = [day for day in days[: bisect_right(days, date.toordinal())][-1:] if day]
        return bool(preceding_days) and (
            filters.within is None or date.toordinal() - preceding_days[0] <= filters.within
        )

    def _filter_cooccurring(
        self, operands: Sequence[QueryOperand], mentions: Mapping[str, list[Mention]], accept_undated: bool
    ) -> Mapping[str, list[Mention]]:
        """Keep the mentions inside a window of `within` days in which every required term is affirmed."""
        within, required_terms = self.filters.within, [operand.term for operand in operands if not operand.is_excluded]
        if within is None or len(required_terms) < 2:
            return mentions
        days = [self._get_affirmed_days(mentions[text]) for text in required_terms]
        if accept_undated and any(0 in term_days for term_days in days):
            return mentions
        pages = set.intersection(
            *({mention.sentence.page for mention in mentions[text] if mention.is_affirmed} for text in required_terms)
        )
        starts = [
            start
            for start in {day for term_days in days for day in term_days if day}
            if all(bisect_right(term_days, start + within) > bisect_right(term_days, start - 1) for term_days in days)
        ]

        def is_in_window(mention: Mention) -> bool:
            date = self._get_date(mention)
            is_in_time = date is not None and any(0 <= date.toordinal() - start <= within for start in starts)
            return is_in_time or mention.sentence.page in pages

        return {**mentions, **{text: list(filter(is_in_window, mentions[text])) for text in required_terms}}
