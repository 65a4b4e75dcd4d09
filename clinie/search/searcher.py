"""The single path from a term to its mentions, shared by queries, training, review and export."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from typing import NamedTuple

from clinie.annotators.assertion import classify_assertion
from clinie.annotators.assertion_status import Assertion, AssertionStatus
from clinie.annotators.clause import EntityTraits
from clinie.annotators.cues import load_cues
from clinie.annotators.word_senses import get_sense_disambiguator
from clinie.search.alias_matcher import AliasMatch, MatchQuality, find_alias
from clinie.search.index import RECORD_SHIFT, IndexedSentence, SentenceIndex, open_index
from clinie.search.mentions import Mention, compute_match_strength
from clinie.search.spelling_variants import SpellingVariantFinder
from clinie.storage.project import Project
from clinie.terminology.catalog import ConceptCatalog
from clinie.terminology.concept_tables import SYNONYM_WEIGHT
from clinie.terminology.terms import Alias, Term
from clinie.text.stemming import fold_word
from clinie.text.tokenizer import SentenceTokens
from clinie.text.words import split_words

SUFFICIENT_MENTIONS = 3
"""Once a record has this many affirmed mentions, more would not change its answer."""
_MAX_INDIVIDUAL_LOOKUPS = 8
_QUALIFIER_WINDOW = 4


class _AliasPattern(NamedTuple):
    alias: Alias
    slots: tuple[frozenset[str], ...]
    alias_stems: list[str]
    included_records: Collection[int] | None
    excluded_records: Collection[int]


class Searcher:
    def __init__(self, index: SentenceIndex, catalog: ConceptCatalog) -> None:
        self.index, self.catalog, self.stems = index, catalog, catalog.stems
        self.cues, self._senses = load_cues(self.stems.language), get_sense_disambiguator(self.stems.language)
        self._variants = SpellingVariantFinder(index, catalog)
        self.get_tokenized_sentence = lru_cache(20_000)(self._tokenize_sentence)
        self._get_assertion = lru_cache(50_000)(self._classify_assertion)

    def close(self) -> None:
        self.index.close()
        self.catalog.close()

    def _tokenize_sentence(self, sentence_id: int) -> tuple[IndexedSentence, SentenceTokens]:
        sentence = self.index.get_sentence(sentence_id)
        return sentence, SentenceTokens(sentence.text, self.stems)

    def _classify_assertion(self, sentence_id: int, start: int, end: int, subject: EntityTraits) -> Assertion:
        sentence, tokens = self.get_tokenized_sentence(sentence_id)
        section = Assertion(AssertionStatus(sentence.section), sentence.heading) if sentence.section else None
        return classify_assertion(tokens, start, end, subject, section, self.cues, self.catalog.is_drug)

    def find_mentions(
        self, term: Term, records: Collection[int] | None = None, *, exhaustive: bool = False
    ) -> dict[int, list[Mention]]:
        """Return the mentions of `term` by record.

        Unless `exhaustive`, return only enough to determine the answer: the strongest, and a few of each status.
        """
        mentions_by_record: dict[int, list[Mention]] = defaultdict(list)
        for mention in self.iter_mentions(term, records, exhaustive=exhaustive):
            mentions_by_record[mention.record].append(mention)
        return dict(mentions_by_record)

    def iter_mentions(
        self, term: Term, records: Collection[int] | None = None, *, exhaustive: bool = False
    ) -> Iterator[Mention]:
        """Yield the same mentions as `find_mentions`, without accumulating them."""
        patterns = list(self._build_patterns(term))
        by_first_stem = defaultdict(list)
        for pattern in patterns:
            for stem in pattern.slots[0]:
                by_first_stem[stem].append(pattern)
        subject = EntityTraits(term.is_drug, term.is_drug or not term.category)
        # In `severe cutaneous adverse reaction`, the first word is part of the concept's name.
        concept_words = {fold_word(word) for concept in term.concepts for word in split_words(concept)}
        qualifiers = self.cues.qualifier.intersection(map(fold_word, split_words(term.text))) - concept_words
        affirmed_counts: dict[int, int] = defaultdict(int)
        group_counts: dict[tuple[int, AssertionStatus, MatchQuality, float], int] = defaultdict(int)
        seen: set[int] = set()
        record_range = (min(records), max(records)) if records and patterns else None
        for pattern in patterns:
            for record, sentence_ids in self.index.group_by_record(
                self._find_candidates(pattern, records, record_range)
            ):
                if records is not None and record not in records:
                    continue
                for sentence_id in sentence_ids:
                    if affirmed_counts[record] >= SUFFICIENT_MENTIONS and not exhaustive:
                        break
                    if sentence_id in seen:
                        continue
                    seen.add(sentence_id)
                    for mention in self._match_sentence(sentence_id, by_first_stem, subject, qualifiers):
                        group_key = record, mention.assertion.status, mention.match_quality, mention.alias.weight
                        group_counts[group_key] += 1
                        if exhaustive or group_counts[group_key] <= SUFFICIENT_MENTIONS:
                            yield mention
                        is_strong = (
                            mention.strength >= min(pattern.alias.weight, SYNONYM_WEIGHT) * MatchQuality.REORDERED.value
                        )
                        affirmed_counts[record] += is_strong and mention.assertion.probability > 0.9

    def estimate_sentence_count(self, term: Term) -> int:
        """Return an upper bound on the sentences to read for `term`, from the rarest word of each alias."""
        rarest = {min(pattern.slots, key=self._count_sentences) for pattern in self._build_patterns(term)}
        return sum(map(self._count_sentences, rarest))

    def _count_sentences(self, slot: frozenset[str]) -> int:
        return sum(map(self.index.get_sentence_count, slot))

    def _find_candidates(
        self, pattern: _AliasPattern, records: Collection[int] | None, record_range: tuple[int, int] | None
    ) -> list[int]:
        if pattern.included_records is not None:
            records = {record for record in pattern.included_records if records is None or record in records}
        if records is not None and len(records) <= _MAX_INDIVIDUAL_LOOKUPS:
            return [
                matched
                for record in sorted(records)
                for matched in self.index.find_sentences(pattern.slots, (record, record))
            ]
        matched = self.index.find_sentences(pattern.slots, record_range)
        return (
            matched
            if pattern.included_records is None
            else [sentence_id for sentence_id in matched if sentence_id >> RECORD_SHIFT in pattern.included_records]
        )

    def _build_patterns(self, term: Term) -> Iterator[_AliasPattern]:
        """Yield a pattern for each alias whose words all occur in the project, and for its defined abbreviations."""
        weights: dict[str, float] = {}
        for alias in (alias for alias in term.aliases if not alias.results):
            weights.setdefault(" ".join(sorted(alias.stems)), alias.weight)
        for alias in term.aliases:
            if slots := self._build_slots(alias):
                definitions = (
                    self.index.abbreviation_definitions.get(alias.text.upper(), {}) if len(alias.text) <= 6 else {}
                )
                redefined = {
                    record for record, defined_keys in definitions.items() if weights.keys().isdisjoint(defined_keys)
                }
                ignores_definitions = alias.results or (alias.relation == "typed" and not term.concepts)
                yield _AliasPattern(
                    alias,
                    slots,
                    SentenceTokens(alias.text, self.stems).stems,
                    None,
                    () if ignores_definitions else redefined,
                )
        for short_form, long_keys in self.index.find_abbreviations(weights).items():
            weight = max(weights[key] for key in long_keys.values())
            alias = Alias(
                short_form,
                self.stems.get_content_stems(short_form),
                weight,
                "defined in the record",
                "abbreviation",
                True,
            )
            yield _AliasPattern(
                alias, tuple(frozenset([stem]) for stem in alias.stems), list(alias.stems), long_keys, ()
            )

    def _build_slots(self, alias: Alias) -> tuple[frozenset[str], ...]:
        # Match spelling variants only for reliable aliases: a fuzzy match of an uncertain alias is usually wrong.
        is_reliable = alias.weight >= SYNONYM_WEIGHT and len(alias.stems) <= 3 and alias.relation != "learned"
        spellings = {self.stems[word]: fold_word(word) for word in split_words(alias.text)} if is_reliable else {}
        slots = []
        for stem in alias.stems:
            slot = self._variants.get_variant_stems(spellings[stem]) if stem in spellings else frozenset()
            slot = slot | {stem} if self.index.has_stem(stem) else slot
            if not slot:
                return ()
            slots.append(slot)
        return tuple(slots)

    def _match_sentence(
        self,
        sentence_id: int,
        by_first_stem: dict[str, list[_AliasPattern]],
        subject: EntityTraits,
        qualifiers: frozenset[str],
    ) -> Iterator[Mention]:
        sentence, tokens = self.get_tokenized_sentence(sentence_id)
        record, sentence_stems = sentence_id >> RECORD_SHIFT, set(tokens.stems)
        matches: list[tuple[float, AliasMatch, Alias, bool]] = []
        for stem in sorted(sentence_stems & by_first_stem.keys()):
            for alias, slots, alias_stems, included_records, excluded_records in by_first_stem[stem]:
                if record in excluded_records or (included_records is not None and record not in included_records):
                    continue
                if any(sentence_stems.isdisjoint(slot) for slot in slots):
                    continue
                for match in find_alias(tokens, slots, alias_stems, self.stems, self.cues):
                    if self._is_valid_match(alias, alias_stems, tokens, match, subject):
                        if not qualifiers.issubset(
                            tokens.words[max(0, match.start - _QUALIFIER_WINDOW) : match.end + _QUALIFIER_WINDOW]
                        ):
                            match = match._replace(
                                quality=min(match.quality, MatchQuality.UNQUALIFIED, key=lambda quality: quality.value)
                            )
                        is_misspelled = not {*tokens.stems[match.start : match.end]}.issuperset(alias.stems)
                        matches.append(
                            (compute_match_strength(alias, match.quality, is_misspelled), match, alias, is_misspelled)
                        )
        matches.sort(key=lambda item: (-item[0], item[1].start - item[1].end))
        accepted: list[AliasMatch] = []
        for _, match, alias, is_misspelled in matches:
            if all(match.end <= other.start or other.end <= match.start for other in accepted):
                accepted.append(match)
                if match.negator_index is not None:
                    assertion = Assertion(AssertionStatus.DENIED, tokens.originals[match.negator_index])
                else:
                    assertion = self._get_assertion(sentence_id, match.start, match.end, subject)
                yield Mention(sentence, tokens, match.start, match.end, alias, match.quality, is_misspelled, assertion)

    def _is_valid_match(
        self, alias: Alias, alias_stems: list[str], tokens: SentenceTokens, match: AliasMatch, subject: EntityTraits
    ) -> bool:
        is_listed = alias.relation in ("alias", "narrower")
        # An alias with one content word (`fell over`) requires its stop word; a longer phrase does not.
        if is_listed and len(alias.stems) == 1 and match.end - match.start < len(alias_stems):
            return False
        if alias_stems == tokens.stems[match.start : match.end] and len(alias_stems) == 1:
            is_form = self.stems.is_same_name if subject.is_drug and is_listed else self.stems.is_inflection_of
            if not is_form(tokens.words[match.start], alias.text):
                return False
        if alias.exact_case:
            letters = "".join(filter(str.isalnum, alias.text))
            written = "".join(filter(str.isalnum, "".join(tokens.originals[match.start : match.end])))
            if written.removesuffix("s") not in (letters.removesuffix("s"), letters.upper()):
                return False
        return self._senses.is_intended_sense(alias, tokens, match.start, match.end)


@contextmanager
def open_searcher(project: Project) -> Iterator[Searcher]:
    """Open a searcher in a worker. The parent command must already have updated the index."""
    with closing(Searcher(SentenceIndex(open_index(project)), ConceptCatalog(project))) as searcher:
        yield searcher
