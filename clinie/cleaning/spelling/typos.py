"""Correction candidates for typos (edits other than OCR confusions), and checks that a correction is safe."""

from functools import lru_cache

from rapidfuzz import process
from rapidfuzz.distance import OSA, Levenshtein

from clinie.cleaning.spelling.lexicon import SpellingLexicon
from clinie.cleaning.spelling.ocr_confusions import compute_confusion_cost

_MIN_LENGTH_FOR_ONE_EDIT, _MIN_LENGTH_FOR_TWO_EDITS = 5, 8
_EDIT_COST, _COMMON_EDIT_COST = 3.0, 2.2
_COMMON_DRUG_ZIPF = 2.2
_PHONETIC_GROUPS = "aeiouy", "csz", "ck", "dt", "mn"


class TypoModel:
    def __init__(self, lexicon: SpellingLexicon) -> None:
        self._lexicon = lexicon
        self._get_neighbors = lru_cache(maxsize=64)(self._find_neighbors)
        self._common_drugs = [
            drug for drug, zipf in lexicon.drugs.items() if zipf > _COMMON_DRUG_ZIPF and len(drug) > 5
        ]

    def correct_drug_name(self, observed: str) -> str | None:
        """Return a common drug name within one edit of `observed`, else None."""
        match = process.extractOne(observed, self._common_drugs, scorer=OSA.distance, score_cutoff=1)
        return match[0] if match and len(observed) > 5 else None

    def _find_neighbors(self, observed: str) -> list[tuple[str, int]]:
        return [
            (word, OSA.distance(observed, word))
            for word, _ in self._lexicon.edit_distance_index.find_neighbors(observed, 2)
        ]

    def has_conflicting_candidate(self, observed: str, candidate: str) -> bool:
        """Return whether one edit of `observed` gives another drug than `candidate`, or its opposite.

        `hypetension` is one edit from both opposites, but an OCR confusion from only one.
        """
        stem = _stem_drug_name(candidate)
        others = (
            word
            for word, edit_count in self._get_neighbors(observed)
            if edit_count == 1 and _stem_drug_name(word) != stem
        )
        return any(self.are_conflicting([candidate, other]) for other in others)

    def find_candidates(self, observed: str) -> list[tuple[str, float]]:
        """Return the words within two edits, scored by Zipf frequency minus edit cost; empty if unsafe."""
        if len(observed) < _MIN_LENGTH_FOR_ONE_EDIT:
            return []
        neighbors = self._get_neighbors(observed)
        min_edit_count = min((edit_count for _, edit_count in neighbors), default=0)
        if min_edit_count == 0 or (min_edit_count == 2 and len(observed) < _MIN_LENGTH_FOR_TWO_EDITS):
            return []
        nearest = [word for word, edit_count in neighbors if edit_count == min_edit_count]
        may_be_a_drug = any(self._lexicon.drugs.get(word, 0) > _COMMON_DRUG_ZIPF for word in nearest)
        if self.are_conflicting(nearest) or (
            may_be_a_drug and any(word not in self._lexicon.drugs for word in nearest)
        ):
            return []
        safe_candidates = [word for word in nearest if self.is_safe(observed, word)]
        return [
            (word, (self._lexicon.get_zipf(word) or 0) - _compute_edit_cost(observed, word)) for word in safe_candidates
        ]

    def are_conflicting(self, words: list[str]) -> bool:
        """Return whether `words` include two drugs or two opposites, between which frequency must not decide."""
        drugs = [word for word in words if word in self._lexicon.drugs]
        if len(set(map(_stem_drug_name, drugs))) > 1:
            return True
        prefix_sets = (
            {prefix for prefix in prefix_group for word in words if word.startswith(prefix)}
            for prefix_group in self._opposite_prefixes
        )
        return any(len(prefixes) > 1 for prefixes in prefix_sets)

    @property
    def _opposite_prefixes(self) -> list[list[str]]:
        return self._lexicon.opposite_prefixes[:-1]

    def is_safe(self, observed: str, intended: str) -> bool:
        """Return whether the correction keeps the word's prefix (its polarity) and adds no negation or drug."""
        if intended in self._lexicon.negations or (
            observed[0] != intended[0] and not compute_confusion_cost(observed[0], intended[0])
        ):
            return False
        if (
            intended in self._lexicon.drugs
            and OSA.distance(observed, intended) > 1
            and _compute_edit_cost(observed, intended) > 2 * _COMMON_EDIT_COST
        ):
            return False
        for prefix_group in self._lexicon.opposite_prefixes:
            observed_prefixes, intended_prefixes = (
                {prefix for prefix in prefix_group if word.startswith(prefix)} for word in (observed, intended)
            )
            if observed_prefixes and (
                intended_prefixes - observed_prefixes
                or (not intended_prefixes and observed.removeprefix(max(observed_prefixes, key=len)) == intended)
            ):
                return False
        # "asymptomatic" and "atypical" are negated by their first letter.
        return observed != f"a{intended}" and intended != f"a{observed}"


def _stem_drug_name(drug: str) -> str:
    """Return a stem shared by a drug's spellings across languages: `fluoxetine`, `fluoxetina`, `fluoxetinum`."""
    return drug.removesuffix("um").rstrip("aeos").replace("y", "i").replace("ll", "l")


def _compute_edit_cost(observed: str, intended: str) -> float:
    if sorted(observed) == sorted(intended) and OSA.distance(observed, intended) == 1:
        return _COMMON_EDIT_COST
    total = 0.0
    for edit in Levenshtein.editops(observed, intended):
        observed_index, intended_index = edit.src_pos, edit.dest_pos
        if edit.tag == "replace":
            is_phonetic = any(
                observed[observed_index] in group and intended[intended_index] in group for group in _PHONETIC_GROUPS
            )
            total += compute_confusion_cost(observed[observed_index], intended[intended_index]) or (
                _COMMON_EDIT_COST if is_phonetic else _EDIT_COST
            )
        else:
            word, index = (observed, observed_index) if edit.tag == "delete" else (intended, intended_index)
            is_doubled = word[max(index - 1, 0) : index + 2].count(word[index]) > 1
            total += _COMMON_EDIT_COST if is_doubled or word[index] in "aeiouh" else _EDIT_COST
    return total
