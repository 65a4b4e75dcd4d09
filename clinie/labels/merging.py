"""Merging of spelling variants in label sheets into one label. Ambiguous variants are not merged."""

import re
from collections import defaultdict
from collections.abc import Mapping, Set

from clinie.cleaning.dictionary import load_dictionary
from clinie.terminology.catalog import ConceptCatalog
from clinie.terminology.terms import lookup_concepts, resolve_drug_name
from clinie.text.stemming import CachedStemmer, fold_word
from clinie.text.words import RUN_PATTERN

SIGN_PATTERN = re.compile(r"[+<>%]|-(?!\w)")
"""The signs that distinguish labels, as in `ER+` and `ER-`."""
_TOKEN = re.compile(f"{RUN_PATTERN.pattern}|{SIGN_PATTERN.pattern}")
_MIN_MISSPELLING_LENGTH = 5
_MIN_LENGTH_FOR_ANY_EDIT = 7
_PHONETIC_TABLE = str.maketrans("czq", "ssk", "aeiouyh")
_CONTRASTIVE_AFFIXES = re.compile(r"hyper|hypo|brady|tachy|micro|macro|^(?:des|es|dex|levo|nor|non|un)")


def find_merges[Key: tuple[str, str]](
    counts: Mapping[Key, int], catalog: ConceptCatalog, unmergeable_names: Set[str]
) -> dict[tuple[str, str], Key]:
    """Map each spelling in `counts` to the most frequent spelling of its group."""
    groups: dict[tuple[str, str], list[Key]] = defaultdict(list)
    for key in counts:
        category, name = normalize_spelling(key[0].casefold(), catalog.stems), key[1]
        groups[category, f"\0{name}" if name in unmergeable_names else normalize_label_name(catalog, name)].append(key)
    for misspelled, correction in _find_misspellings(groups, counts, catalog).items():
        groups[correction] += groups.pop(misspelled)
    categories: dict[str, list[str]] = defaultdict(list)
    for category, name in groups:
        categories[name] += [category] if category else []
    for name, name_categories in categories.items():  # A name without a category joins its only categorized match.
        if len(name_categories) == 1:
            groups[name_categories[0], name] += groups.pop(("", name), [])
    canonical_keys: dict[tuple[str, str], Key] = {}
    for keys in groups.values():
        # On equal counts, the concept's preferred name ranks above a brand name or a misspelling.
        canonical_key = min(
            keys,
            key=lambda key: (not key[0], -counts[key], -_get_name_priority(catalog, key[1]), key[1].swapcase(), key),
        )
        canonical_keys |= dict.fromkeys(keys, canonical_key)
    return canonical_keys


def _get_name_priority(catalog: ConceptCatalog, name: str) -> int:
    return max((1 + (entry.key == entry.concept_key) for entry in lookup_concepts(catalog, name)), default=0)


def normalize_label_name(catalog: ConceptCatalog, name: str) -> str:
    """Return a key that is equal for all spellings of `name` and for all brand names of a drug."""
    return normalize_spelling(resolve_drug_name(catalog, name) or name, catalog.stems)


def normalize_spelling(name: str, stems: CachedStemmer) -> str:
    """Normalize case, accents, spacing, plurals and British spellings. Keep the signs in `ER+` and `ER-`."""
    words = [stems.normalize_spelling(fold_word(token)) for token in _TOKEN.findall(re.sub(r"['’]s\b", "", name))]
    singular_words = (
        word[:-1] if word.endswith("s") and len(word) > 4 and word[-2] not in "isu" else word for word in words
    )
    return "".join(f"{word}." if word.isdigit() else word for word in singular_words) or name


def _find_misspellings[Key: tuple[str, str]](
    groups: Mapping[tuple[str, str], list[Key]], counts: Mapping[Key, int], catalog: ConceptCatalog
) -> dict[tuple[str, str], tuple[str, str]]:
    """Map each group with an out-of-dictionary word to the unique higher-ranked group within a typo of it."""
    from rapidfuzz.distance import OSA
    from rapidfuzz.process import extract

    def rank_group(group: tuple[str, str]) -> tuple[bool, int, str]:
        names = [key[1] for key in groups[group]]
        words = [fold_word(word) for word in re.findall(r"[^\W\d_]{4,}", names[0])]
        is_known = any(lookup_concepts(catalog, name) or resolve_drug_name(catalog, name) for name in names)
        is_valid = is_known or all(word in load_dictionary(catalog.stems.language) for word in words)
        return is_valid, sum(counts[key] for key in groups[group]), group[1]

    by_category: dict[str, list[str]] = defaultdict(list)
    for category, normalized_name in groups:
        if len(normalized_name) >= _MIN_MISSPELLING_LENGTH and not normalized_name.startswith("\0"):
            by_category[category].append(normalized_name)
    corrections = {}
    for category, normalized_names in by_category.items():
        for normalized_name in normalized_names:
            neighbours = [
                (other, distance)
                for other, distance, _ in extract(
                    normalized_name, normalized_names, scorer=OSA.distance, score_cutoff=2, limit=None
                )
                if (distance < 2 and len(normalized_name) >= _MIN_LENGTH_FOR_ANY_EDIT)
                or _compute_phonetic_key(normalized_name) == _compute_phonetic_key(other)
            ]
            if len(neighbours) < 2 or (group_rank := rank_group((category, normalized_name)))[0]:
                continue
            name = groups[category, normalized_name][0][1]
            candidates = [
                (rank_group((category, other)), distance)
                for other, distance in neighbours
                if _is_possible_misspelling(name, groups[category, other][0][1])
            ]
            valid_candidates = [(rank, distance) for rank, distance in candidates if rank[0]]
            best_candidates = valid_candidates or [max(candidates)]
            if (
                len(best_candidates) == 1
                and best_candidates[0][0] > group_rank
                and not _has_competing_name(name, best_candidates[0], catalog)
            ):
                corrections[category, normalized_name] = category, best_candidates[0][0][2]
    for misspelled, correction in corrections.items():
        while correction in corrections:
            correction = corrections[correction]
        corrections[misspelled] = correction
    return corrections


def _compute_phonetic_key(normalized_name: str) -> str:
    """Return the first letter plus the consonants, which misspellings usually preserve and distinct words do not."""
    return normalized_name[0] + re.sub(
        r"(.)\1+", r"\1", normalized_name[1:].replace("ph", "f").translate(_PHONETIC_TABLE)
    )


def _is_possible_misspelling(name: str, other: str) -> bool:
    """Return False if the names differ in numbers, single letters or prefixes such as hypo- and es-."""
    first, second = name.casefold(), other.casefold()
    marker_pattern = re.compile(r"\d+|[+<>%]|\b[^\W\d_]{1,3}\b")
    is_extended = first != second and (first.endswith(second) or second.endswith(first))
    has_same_markers = marker_pattern.findall(first) == marker_pattern.findall(second)
    return (
        has_same_markers
        and not is_extended
        and _CONTRASTIVE_AFFIXES.findall(first) == _CONTRASTIVE_AFFIXES.findall(second)
    )


def _has_competing_name(name: str, candidate: tuple[tuple[bool, int, str], int], catalog: ConceptCatalog) -> bool:
    from rapidfuzz.distance import OSA
    from rapidfuzz.process import extract

    (_, _, normalized_name), distance = candidate
    catalog_matches = extract(
        fold_word(name), catalog.list_common_names(), scorer=OSA.distance, score_cutoff=distance, processor=fold_word
    )
    return any(normalize_label_name(catalog, catalog_name) != normalized_name for catalog_name, _, _ in catalog_matches)
