"""Matches an alias in a sentence, allowing for reordered and intervening words."""

from collections.abc import Iterator, Sequence
from enum import Enum
from typing import NamedTuple

from clinie.annotators.cues import CueLexicon
from clinie.text.stemming import CachedStemmer
from clinie.text.tokenizer import SentenceTokens

_JOINERS = frozenset("-‐‑–'’\"“”")
_OF = frozenset(("of", "van"))
_MAX_TOKENS_BETWEEN = 6
_MAX_OTHER_WORDS = 3


class MatchQuality(Enum):
    """How closely the tokens match the alias. The value scales the alias's weight."""

    EXACT = 1.0
    REORDERED = 0.95
    """`mouth is dry`"""
    SHARED = 0.85
    """`chest or abdominal pain`"""
    INTERRUPTED = 0.6
    """`chest wall pain`"""
    UNQUALIFIED = 0.45
    """`headache`, for the query `severe headache`"""
    SCATTERED = 0.35


class AliasMatch(NamedTuple):
    start: int
    end: int
    quality: MatchQuality
    negator_index: int | None
    """The index of `not` in `mouth is not dry`."""


def find_alias(
    tokens: SentenceTokens,
    slots: Sequence[frozenset[str]],
    alias_stems: list[str],
    stemmer: CachedStemmer,
    cues: CueLexicon,
) -> Iterator[AliasMatch]:
    """Yield the alias's matches in `tokens`.

    Each slot holds the accepted stems for one word. `alias_stems` includes the alias's stop words and punctuation.
    """
    slot_indexes = [[index for index, stem in enumerate(tokens.stems) if stem in slot] for slot in slots]
    if len(slots) == 1 and len(alias_stems) == 1:
        yield from (AliasMatch(index, index + 1, MatchQuality.EXACT, None) for index in slot_indexes[0])
        return
    for anchor in slot_indexes[0]:
        indexes = [anchor]
        for candidates in slot_indexes[1:]:
            unused = [index for index in candidates if index not in indexes]
            if not unused:
                return
            indexes.append(
                min(unused, key=lambda index: abs(index - indexes[-1]) + (1.5 if index < indexes[-1] else 0))
            )
        if match := _match_verbatim(tokens, anchor, alias_stems, slots[0]) or _classify_match(
            tokens, indexes, stemmer, cues
        ):
            yield match


def _match_verbatim(
    tokens: SentenceTokens, anchor: int, alias_stems: list[str], first_slot: frozenset[str]
) -> AliasMatch | None:
    start = anchor - next((index for index, stem in enumerate(alias_stems) if stem in first_slot), 0)
    is_match = start >= 0 and tokens.stems[start : start + len(alias_stems)] == alias_stems
    return AliasMatch(start, start + len(alias_stems), MatchQuality.EXACT, None) if is_match else None


def _classify_match(
    tokens: SentenceTokens, indexes: list[int], stemmer: CachedStemmer, cues: CueLexicon
) -> AliasMatch | None:
    start, end = min(indexes), max(indexes) + 1
    if end - start - len(indexes) > _MAX_TOKENS_BETWEEN:
        return None
    in_order = indexes == sorted(indexes)
    # `No appetite` is a complaint; `appetite: no change` is not.
    if not in_order and tokens.words[indexes[0]] in cues.leads_only:
        return None
    between = [index for index in range(start, end) if index not in indexes and tokens.words[index] not in _JOINERS]
    negator_index = next((index for index in between if tokens.words[index] in cues.negators), None)
    other_words = [
        tokens.words[index]
        for index in between
        if index != negator_index
        and tokens.stems[index] not in stemmer.stop_stems
        and not _is_ignorable(tokens.words[index], cues)
    ]
    if tokens.words[indexes[0]] in cues.negators and not other_words and indexes[1:] and indexes[1] - indexes[0] > 2:
        return None
    # `Depression is a major problem` is not major depression.
    if not in_order and between and tokens.words[between[-1]] in cues.indefinite:
        return AliasMatch(start, end, MatchQuality.SCATTERED, negator_index)
    if not other_words or (other_words == [":"] and not in_order):
        return AliasMatch(start, end, MatchQuality.EXACT if in_order else MatchQuality.REORDERED, negator_index)
    conjunctions = [word for word in other_words if word in cues.conjunction and word != ","]
    if (
        in_order
        and len(conjunctions) == 1
        and len(other_words) <= 2
        and "," not in other_words
        and (len(other_words) == 2 or conjunctions == ["/"])
    ):
        return AliasMatch(start, end, MatchQuality.SHARED, negator_index)
    if conjunctions or len(other_words) > _MAX_OTHER_WORDS or not all(word[0].isalnum() for word in other_words):
        return None
    is_close = in_order and len(between) == 1 and tokens.words[indexes[0]] not in cues.leads_only
    is_close = is_close and other_words[0] not in cues.link and other_words[0] not in cues.because
    # `Thrombosis of the coronary stent` is `coronary stent thrombosis`, and so a stent thrombosis.
    is_close |= not in_order and len(other_words) == 1 and _is_of_phrase(tokens, between, other_words[0])
    return AliasMatch(start, end, MatchQuality.INTERRUPTED if is_close else MatchQuality.SCATTERED, negator_index)


def _is_of_phrase(tokens: SentenceTokens, between: list[int], modifier: str) -> bool:
    return tokens.words[between[0]] in _OF and tokens.words[between[-1]] == modifier


def _is_ignorable(word: str, cues: CueLexicon) -> bool:
    """Return whether `word` is a quantity or a copula: `gained 5 kg`, `toes feel numb`."""
    return word.isdigit() or word in cues.number or word in cues.copula
