"""Extracts a drug's dose, frequency and action from its sentence, or the drug to which an event is attributed."""

import re
from typing import NamedTuple

from clinie.languages import PROFILES
from clinie.search.mentions import Mention
from clinie.search.searcher import Searcher
from clinie.terminology.catalog import TrustLevel
from clinie.terminology.concept_tables import MEDICATION
from clinie.terminology.terms import lookup_concepts
from clinie.text.units import get_dose_units

_DOSE = re.compile(
    r"(?:(?<![\w.,])|(?<=\ddd))\d+(?:[.,]\d+)?(?:\s?[-/]\s?\d+(?:[.,]\d+)?)?"
    rf"\s?(?:{'|'.join(sorted(get_dose_units(*PROFILES)))})\b(?!/[dm]?l)",
    re.IGNORECASE,
)
_BARE_DOSE = re.compile(r"\d+(?:\.\d+)?(?= (?:od|qd|[btq]id|q?hs|q[ap]m|daily|nightly|prn|po)\b)", re.IGNORECASE)
_INTERVAL = re.compile(r"\b(?:q|every |om de |elke )\.?\s?\d+(?:-\d+)?\s?(?:h|d|w|m|u)[a-z]{0,6}\b", re.IGNORECASE)
_CONTEXT_WINDOW = 4


class MentionAttributes(NamedTuple):
    dose: str = ""
    frequency: str = ""
    action: str = ""
    """`started` or `stopped`."""
    attributed_drug: str = ""


def extract_attributes(mention: Mention, is_drug: bool, searcher: Searcher) -> MentionAttributes:
    tokens = mention.tokens
    drug_indexes = find_other_drugs(mention, searcher)
    if not is_drug:
        return MentionAttributes(attributed_drug=find_attributed_drug(mention, drug_indexes, searcher))
    concept = _resolve_concept(searcher, mention.text)
    drug_indexes = [index for index in drug_indexes if _resolve_concept(searcher, tokens.originals[index]) != concept]
    first = max((index + 1 for index in drug_indexes if index < mention.start), default=0)
    last = min((index for index in drug_indexes if index >= mention.end), default=len(tokens.words))
    following_text = tokens.get_text(mention.end, last) if mention.end < last else ""
    return MentionAttributes(
        _extract_dose(mention, first, following_text),
        _extract_frequency(mention, last, following_text, searcher),
        _extract_action(mention, first, last, searcher),
    )


def find_other_drugs(mention: Mention, searcher: Searcher) -> list[int]:
    """Return the indexes of the tokens outside `mention` that name a drug."""
    outside = (pair for pair in enumerate(mention.tokens.words) if not mention.start <= pair[0] < mention.end)
    originals = mention.tokens.originals
    return [
        index
        for index, word in outside
        if (len(word) > 3 and searcher.catalog.is_drug(word)) or _is_drug_abbreviation(originals[index], searcher)
    ]


def _is_drug_abbreviation(word: str, searcher: Searcher) -> bool:
    entries = lookup_concepts(searcher.catalog, word) if len(word) == 3 and word.isupper() else []
    return any(entry.category == MEDICATION and entry.trust >= TrustLevel.WRITTEN for entry in entries)


def _resolve_concept(searcher: Searcher, name: str) -> str:
    return next((entry.concept for entry in lookup_concepts(searcher.catalog, name)), name)


def _extract_dose(mention: Mention, first: int, following_text: str) -> str:
    """Return the dose: the new one in `from 2 mg to 3 mg`, or the preceding one in `50 mg of sertraline`."""
    if doses := list(_DOSE.finditer(following_text)):
        is_change = len(doses) > 1 and following_text[doses[0].end() : doses[1].start()].strip() in (
            "to",
            "naar",
            "->",
            "→",
        )
        return doses[is_change][0]
    if unitless_dose := _BARE_DOSE.match(following_text):
        return unitless_dose[0]
    start = max(first, mention.start - _CONTEXT_WINDOW - 1)
    preceding_text = mention.tokens.get_text(start, mention.start) if start < mention.start else ""
    doses = list(_DOSE.finditer(preceding_text))
    return doses[-1][0] if doses and preceding_text[doses[-1].end() :].strip() in ("", "of") else ""


def _extract_frequency(mention: Mention, last: int, following_text: str, searcher: Searcher) -> str:
    for start, end, _ in searcher.cues.frequency.find_matches(mention.tokens.words[mention.end : last]):
        return mention.tokens.get_text(mention.end + start, mention.end + end)
    return interval[0] if (interval := _INTERVAL.search(following_text)) else ""


def _extract_action(mention: Mention, first: int, last: int, searcher: Searcher) -> str:
    words, cues = mention.tokens.words, searcher.cues
    if mention.assertion.probability < 0.5:
        return ""
    preceding_indexes = range(mention.start - 1, max(first, mention.start - _CONTEXT_WINDOW) - 1, -1)
    following_indexes = range(mention.end, min(last, mention.end + 2 * _CONTEXT_WINDOW))
    for indexes in preceding_indexes, following_indexes:
        for index in indexes:
            word = words[index]
            if word in (",", ";") or word in cues.changed or word in cues.because:
                break
            if word == cues.and_word and indexes is following_indexes:
                break
            is_negated = not cues.negators.isdisjoint(words[max(0, index - 2) : index])
            if word in cues.switched and indexes is preceding_indexes:
                return "stopped" if words[mention.start - 1] in cues.origin else "started"
            if not is_negated and (word in cues.started or word in cues.stopped):
                return "started" if word in cues.started else "stopped"
    return ""


def find_attributed_drug(mention: Mention, drug_indexes: list[int], searcher: Searcher) -> str:
    """Return the drug in `tremor due to lithium` or `lithium caused a tremor`; "" for a treatment."""
    words, cues = mention.tokens.words, searcher.cues
    if mention.assertion.probability < 0.5:
        return ""
    for index in sorted(drug_indexes, key=lambda index: abs(index - mention.start)):
        follows = index >= mention.end
        between = words[mention.end : index] if follows else words[index + 1 : mention.start]
        if len(between) > 2 * _CONTEXT_WINDOW or ";" in between or not cues.relieves.isdisjoint(between):
            continue
        if any(("blames" if follows else "blamed") in kinds for _, _, kinds in cues.blame.find_matches(between)):
            return _resolve_concept(searcher, mention.tokens.originals[index])
        if not follows and words[max(0, index - 1)] in cues.while_taking and "," in between[:1]:
            return _resolve_concept(searcher, mention.tokens.originals[index])
    return ""
