"""A mention of a term, and the aggregation of a record's mentions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from clinie.annotators.assertion_status import Assertion
from clinie.search.alias_matcher import MatchQuality
from clinie.search.index import RECORD_SHIFT, IndexedSentence
from clinie.terminology.terms import Alias, Term
from clinie.text.tokenizer import SentenceTokens

POSITIVE_THRESHOLD = 0.5
"""The decision threshold for an untrained term."""
MIN_DISPLAY_STRENGTH = 0.3
"""A weaker mention is used only as a training feature, and is not displayed for a term."""
_MISSPELLING_FACTOR = 0.85
_REPEAT_UNCERTAINTY_FACTOR = 0.7
_MAX_REPEATS = 2


class Mention(NamedTuple):
    sentence: IndexedSentence
    tokens: SentenceTokens
    start: int
    end: int
    """`start` and `end` are token indexes."""
    alias: Alias
    match_quality: MatchQuality
    is_misspelled: bool
    assertion: Assertion

    @property
    def record(self) -> int:
        return self.sentence.id >> RECORD_SHIFT

    @property
    def strength(self) -> float:
        """The probability that the matched words denote the term."""
        return compute_match_strength(self.alias, self.match_quality, self.is_misspelled)

    @property
    def probability(self) -> float:
        return self.strength * self.assertion.probability

    @property
    def is_affirmed(self) -> bool:
        return self.probability >= POSITIVE_THRESHOLD

    def overlaps(self, other: Mention) -> bool:
        """Return whether the token ranges overlap. `other` must be in the same sentence."""
        return self.start < other.end and other.start < self.end

    @property
    def text(self) -> str:
        return self.tokens.get_text(self.start, self.end)

    @property
    def span(self) -> tuple[int, int]:
        """The character offsets in the sentence."""
        return self.tokens.spans[self.start][0], self.tokens.spans[self.end - 1][1]


def compute_match_strength(alias: Alias, match_quality: MatchQuality, is_misspelled: bool) -> float:
    return alias.weight * match_quality.value * (_MISSPELLING_FACTOR if is_misspelled else 1)


def select_best_mention(mentions: Sequence[Mention]) -> Mention:
    """Return the most informative mention. Among negatives, a strong denied match outranks a weak match."""
    return max(
        mentions,
        key=lambda mention: (mention.is_affirmed, mention.probability * mention.strength**3, -mention.sentence.id),
    )


def select_display_mention(mentions: Sequence[Mention]) -> Mention | None:
    displayable = [mention for mention in mentions if mention.strength >= MIN_DISPLAY_STRENGTH]
    return select_best_mention(displayable) if displayable else None


def remove_weak_aliases(term: Term) -> Term:
    """Return `term` without the aliases below `MIN_DISPLAY_STRENGTH`, which are often very frequent words."""
    return replace(term, aliases=tuple(alias for alias in term.aliases if alias.weight >= MIN_DISPLAY_STRENGTH))


def compute_record_probability(mentions: Sequence[Mention]) -> float:
    """Aggregate `mentions`. Repeats raise a positive's probability; denials and weak matches never sum to one."""
    max_probability = max((mention.probability for mention in mentions), default=0.0)
    repeat_count = len({mention.sentence.id for mention in mentions if mention.is_affirmed}) - 1
    return 1 - (1 - max_probability) * _REPEAT_UNCERTAINTY_FACTOR ** min(max(repeat_count, 0), _MAX_REPEATS)
