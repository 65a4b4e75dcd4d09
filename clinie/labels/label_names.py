"""Lookup of labels by a typed name, or by a spelling that a model or review decision stored."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache

from clinie.common.errors import InputError
from clinie.common.messages import format_suggestion
from clinie.labels.label import LabelKey
from clinie.labels.merging import SIGN_PATTERN, normalize_label_name, normalize_spelling
from clinie.terminology.catalog import ConceptCatalog
from clinie.terminology.terms import resolve_drug_name

EXPRESSION_CATEGORY = "query"
"""The category under which a query expression with operators is exported and reviewed."""
_NUMBER = re.compile(r"\d+")

type LabelSpellings = Mapping[LabelKey, Sequence[str]]
"""Each label's variant spellings."""


class LabelNameIndex:
    def __init__(self, spellings: LabelSpellings, catalog: ConceptCatalog) -> None:
        self._spellings, self._get_table = spellings, cache(self._build_table)
        self._normalizers: list[Callable[[str], Hashable]] = [
            _fold_name,
            lambda name: normalize_spelling(name, catalog.stems),
            lambda name: (*catalog.stems.stem_text(name), *SIGN_PATTERN.findall(name)),
            lambda name: (drug := resolve_drug_name(catalog, name)) and (drug, *_NUMBER.findall(name)),
        ]

    def find_keys(self, text: str) -> list[LabelKey]:
        """Return the labels named `text` in every category, or in one if `text` has the form `category:name`."""
        category, _, name = text.partition(":")
        return self._find_name(text, None) or (self._find_name(name.strip(), _fold_name(category)) if name else [])

    def _find_name(self, name: str, category: str | None) -> list[LabelKey]:
        """Match by letter case, else by spelling, else by stems, else as the same drug and dose."""
        for level, normalize in enumerate(self._normalizers if self._spellings else ()):
            keys = self._get_table(level).get(normalized_name, []) if (normalized_name := normalize(name)) else []
            if keys := [key for key in dict.fromkeys(keys) if category in (None, _fold_name(key.category))]:
                # Unmerged spellings in one category, such as `ALL` and `all`, stay apart.
                exact_categories = {key.category for key in keys if key.name == name}
                return [key for key in keys if key.name == name or key.category not in exact_categories]
        return []

    def _build_table(self, level: int) -> dict[Hashable, list[LabelKey]]:
        table = defaultdict(list)
        for key, variants in self._spellings.items():
            for name in key.name, *variants:
                table[self._normalizers[level](name)].append(key)
        return table


def _fold_name(name: str) -> str:
    return " ".join(name.casefold().split())


def select_labels(
    names: Iterable[str], spellings: LabelSpellings, catalog: ConceptCatalog, hint: str
) -> list[LabelKey]:
    """Return the keys matching `names`, or all keys if it is empty. Raise InputError for an unknown name."""
    index, keys = LabelNameIndex(spellings, catalog), []
    for name in names:
        if not (matched_keys := index.find_keys(name)):
            raise make_unknown_label_error(name, spellings, hint)
        keys += matched_keys
    return list(dict.fromkeys(keys or spellings))


def make_unknown_label_error(name: str, keys: Iterable[LabelKey], hint: str) -> InputError:
    return InputError(f'There is no label "{name}".{format_suggestion(name, (key.name for key in keys))} {hint}')


def build_key_resolver(spellings: LabelSpellings, catalog: ConceptCatalog) -> Callable[[str, str], LabelKey]:
    """Return a function from a stored category and name to the label in `spellings` that they denote, if unique."""
    exact_keys = {(key.category, name): key for key, variants in spellings.items() for name in (key.name, *variants)}

    @cache
    def get_keys_by_normalized_name() -> dict[str, set[LabelKey]]:
        keys_by_name = defaultdict(set)
        for (_, name), key in exact_keys.items():
            keys_by_name[normalize_label_name(catalog, name)].add(key)
        return keys_by_name

    @cache
    def resolve_label_key(category: str, name: str) -> LabelKey:
        if (category, name) in exact_keys:
            return exact_keys[category, name]
        candidates = get_keys_by_normalized_name().get(normalize_label_name(catalog, name), set())
        if category == EXPRESSION_CATEGORY:  # Letter case separates an operator from a word.
            candidates = {key for key in candidates if key.name == name}
        candidates = {key for key in candidates if key.category.casefold() == category.casefold()} or candidates
        return next(iter(candidates)) if len(candidates) == 1 else LabelKey(category, name)

    return resolve_label_key
