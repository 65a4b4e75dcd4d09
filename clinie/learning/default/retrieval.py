"""Retrieval of each label's mentions and, in short records, of related and partial matches (hints)."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, partial
from itertools import islice, takewhile
from typing import NamedTuple

from clinie.common.progress import ProgressReporter
from clinie.labels.label import LabelKey
from clinie.learning.corpus import MAX_SHORT_RECORD_WORDS, Corpus, resolve_label_term
from clinie.search.alias_matcher import MatchQuality
from clinie.search.mentions import Mention
from clinie.search.partitions import RecordPartition, map_partitions
from clinie.search.searcher import Searcher
from clinie.storage.project import Project
from clinie.terminology.terms import Term, lookup_concepts, make_phrase_term, resolve_term, strip_qualifier
from clinie.text.words import split_words

_MIN_COSINE = 0.55
_MIN_LONG_RECORD_COSINE = 0.75
_MIN_NAME_COVERAGE = 0.3
_MIN_ROOT_LENGTH = 5

LabelMentionsByRecord = dict[int, list[Mention]]
SemanticMatchesByRecord = dict[int, list[tuple[float, Mention]]]


class LabelMatches(NamedTuple):
    term: Term
    mentions: LabelMentionsByRecord
    related: LabelMentionsByRecord
    """Mentions of a concept that the label name contains or refers to."""
    partial_matches: dict[int, tuple[float, Mention]]
    """For each record, the highest coverage of the label name's words within one sentence, and its mention."""

    @property
    def size(self) -> int:
        return sum(map(len, (*self.mentions.values(), *self.related.values()))) + len(self.partial_matches)


class LabelRetriever:
    def __init__(self, corpus: Corpus, records: frozenset[int]) -> None:
        self._searcher, self._index, self.records = corpus.searcher, corpus.index, records
        self._corpus, self._project = corpus, corpus.project
        self.short_records = frozenset(
            record for record in records if self._index.records[record].word_count <= MAX_SHORT_RECORD_WORDS
        )
        self._matches_by_key: dict[LabelKey, LabelMatches] = {}
        self.find_phrase = cache(self._search_phrase)
        self._find_concept, self._find_related_stems = cache(self._search_concept), cache(self._search_related_stems)
        self._mentions_by_term: dict[tuple[str, bool], LabelMentionsByRecord] = {}

    @classmethod
    def from_corpus(cls, corpus: Corpus, records: frozenset[int]) -> LabelRetriever:
        """Return the retriever cached in `corpus` if it covers `records`, else cache and return a new one."""
        retriever = corpus.cache.get(cls)
        if not (isinstance(retriever, cls) and records <= retriever.records):
            retriever = corpus.cache[cls] = cls(corpus, records | corpus.expected_records)
        return retriever

    def get_matches(self, key: LabelKey) -> LabelMatches:
        if key not in self._matches_by_key:
            self._matches_by_key[key] = self._search_label(key)
        return self._matches_by_key[key]

    def get_all_matches(self, keys: Sequence[LabelKey], progress: ProgressReporter) -> list[LabelMatches]:
        """Return the matches for each of `keys`, using worker processes if the search is large."""
        uncached_keys = [key for key in keys if key not in self._matches_by_key]
        if (
            self._corpus.jobs == 0
            or len(partitions := self._corpus.partition_records(self.records, len(uncached_keys))) < 2
        ):
            return list(map(self.get_matches, progress(keys, "Finding evidence", len(keys))))
        results = map_partitions(
            self._project, self._searcher, partial(_search_partition, uncached_keys), partitions, self._corpus.jobs
        )
        for partition_result in progress(results, "Finding evidence", len(partitions)):
            for key, partition_matches in zip(uncached_keys, partition_result, strict=True):
                merged_matches = self._matches_by_key.setdefault(key, partition_matches)
                merged_matches.mentions.update(partition_matches.mentions)
                merged_matches.related.update(partition_matches.related)
                merged_matches.partial_matches.update(partition_matches.partial_matches)
        return list(map(self.get_matches, keys))

    def _search_label(self, key: LabelKey) -> LabelMatches:
        term = resolve_label_term(self._searcher, key)
        if (mentions := self._mentions_by_term.get((term.text, term.is_drug))) is None:
            mentions = (
                self._searcher.find_mentions(term, self.short_records, exhaustive=True) if self.short_records else {}
            )
            if long_records := self.records - self.short_records:
                mentions |= self._searcher.find_mentions(term, long_records)
            self._mentions_by_term[term.text, term.is_drug] = mentions
        if not self.short_records:
            return LabelMatches(term, mentions, {}, {})
        related: LabelMentionsByRecord = defaultdict(list)
        for concept in dict.fromkeys(self._iter_related_concepts(term)):
            for record, concept_mentions in self._find_concept(concept).items():
                related[record] += concept_mentions
        return LabelMatches(term, mentions, dict(related), self._find_partial_matches(term))

    def find_semantic_matches(
        self, keys: Sequence[LabelKey], encoder: str, progress: ProgressReporter
    ) -> list[SemanticMatchesByRecord]:
        """Return, for each of `keys`, (cosine, mention) for the phrases nearest to it in embedding space."""
        from clinie.search.semantic_index import open_semantic_index

        semantic_index = open_semantic_index(self._project, self._searcher, encoder, progress)
        results: list[SemanticMatchesByRecord] = []
        for key, neighbours in zip(
            keys, semantic_index.find_neighbors([key.name for key in keys], _MIN_COSINE), strict=True
        ):
            label_matches: SemanticMatchesByRecord = defaultdict(list)
            results.append(label_matches)
            term = self.get_matches(key).term
            query_aliases = {alias.text: alias for alias in semantic_index.find_aliases(term, neighbours)}
            for phrase, cosine in neighbours:
                for record, mentions in self.find_phrase(
                    phrase, term.category, cosine > _MIN_LONG_RECORD_COSINE
                ).items():
                    exact_mentions = (mention for mention in mentions if mention.match_quality is MatchQuality.EXACT)
                    label_matches[record] += [
                        (cosine, exact_mention._replace(alias=query_aliases.get(phrase, exact_mention.alias)))
                        for exact_mention in exact_mentions
                    ]
        return results

    def _search_phrase(self, text: str, category: str, include_long_records: bool) -> LabelMentionsByRecord:
        term = make_phrase_term(self._searcher.catalog, text, category, 1.0, "learned")
        return self._searcher.find_mentions(term, self.records if include_long_records else self.short_records)

    def _search_concept(self, concept: str) -> LabelMentionsByRecord:
        return self._searcher.find_mentions(resolve_term(self._searcher.catalog, concept), self.short_records)

    def _iter_related_concepts(self, term: Term) -> Iterator[str]:
        catalog = self._searcher.catalog
        named_entries = catalog.get_alias_entries(catalog.stems.get_phrase_key(strip_qualifier(term.text)))
        yield from (entry.concept for entry in named_entries if entry.weight and entry.concept not in term.concepts)
        if term.concepts:
            return
        words = split_words(term.text)[:12]
        for length in range(min(len(words) - 1, 4), 0, -1):
            phrases = (" ".join(words[start : start + length]) for start in range(len(words) - length + 1))
            if concepts := [entry.concept for phrase in phrases for entry in lookup_concepts(catalog, phrase)]:
                yield from concepts
                return

    def _find_partial_matches(self, term: Term) -> dict[int, tuple[float, Mention]]:
        stems = self._searcher.stems
        weights = {
            stem: self._compute_idf(stem)
            for stem in stems.stem_text(strip_qualifier(term.text))
            if stem not in stems.stop_stems
        }
        total_weight = sum(weights.values())
        best_matches: dict[int, tuple[float, Mention]] = {}
        for stem in sorted(weights, key=lambda stem: -weights[stem])[:3]:
            if len(stem) < 3 or weights[stem] < total_weight * _MIN_NAME_COVERAGE / 2:
                continue
            for related_stem in self._find_related_stems(stem):
                if len(weights) == 1 and related_stem == stem:
                    continue
                for record, mentions in self.find_phrase(
                    self._index.get_surface_form(related_stem), term.category, False
                ).items():
                    for mention in mentions:
                        window_stems = {*mention.tokens.stems[max(0, mention.start - 6) : mention.end + 6]}
                        coverage = (
                            sum(
                                weights[name_stem]
                                for name_stem in weights
                                if not window_stems.isdisjoint(self._find_related_stems(name_stem))
                            )
                            / total_weight
                        )
                        if coverage >= _MIN_NAME_COVERAGE and coverage > best_matches.get(record, (0,))[0]:
                            best_matches[record] = coverage, mention
        return best_matches

    def _compute_idf(self, stem: str) -> float:
        return math.log(
            len(self._index.records) * 10 / (1 + min(self._index.get_sentence_count(stem), len(self._index.records)))
        )

    @cached_property
    def _stems(self) -> list[str]:
        return self._index.list_stems()

    def _search_related_stems(self, stem: str) -> tuple[str, ...]:
        """Return the indexed stems that share a long prefix with `stem`, such as `necrotic` and `necrosis`."""
        root = stem[: max(_MIN_ROOT_LENGTH, len(stem) - 2)]
        if len(stem) < _MIN_ROOT_LENGTH:
            return (stem,) if self._index.has_stem(stem) else ()
        candidate_stems = islice(self._stems, bisect_left(self._stems, root), None)
        return tuple(
            related_stem
            for related_stem in takewhile(lambda related_stem: related_stem.startswith(root), candidate_stems)
            if len(related_stem) <= len(stem) + 3
        )


def _search_partition(
    keys: Sequence[LabelKey], project: Project, searcher: Searcher, partition: RecordPartition
) -> list[LabelMatches]:
    return list(map(LabelRetriever(Corpus(project, searcher), partition).get_matches, keys))
