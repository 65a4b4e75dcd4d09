"""The words of a language, each with its Zipf frequency: log10 of its occurrences in a billion words."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from clinie.cleaning.word_lists import normalize_word, read_roles, read_table
from clinie.languages import PROFILES, Language

if TYPE_CHECKING:
    from clinie.cleaning.spelling.edit_distance import EditDistanceIndex

MAX_WORD_LENGTH = 40
_LABEL_ZIPF = 2.5
# Lower bound on the Zipf frequency of a word in the site's lexicon.
_MIN_SITE_ZIPF = 1.0


def _read_zipfs(language: str, name: str) -> dict[str, float]:
    return {word: float(zipf) for word, zipf in read_table(language, f"spelling/{name}.tsv")}


class SpellingLexicon:
    def __init__(self, language: Language, site_words: str = "", label_words: Iterable[str] = ()) -> None:
        self.language = language
        self.drugs = _read_zipfs(language, "drugs")
        self.medical = _read_zipfs(language, "biomedical") | self.drugs
        self.words = _read_zipfs(language, "general") | self.medical
        """Dictionary words."""
        self.attested = _read_zipfs(language, "attested")
        """Words that occur in general text but in no dictionary. A much more frequent candidate overrides them."""
        self.labels = set(label_words) - self.words.keys()
        self.site: dict[str, float] = {}
        """Words that are only in the site's lexicon. They affect spelling correction but not masking."""
        self._add_site_words(site_words)
        guards = read_roles(language, "spelling/guards.txt")
        self.opposite_prefixes = guards["prefix"]
        self.negations, self.prefixes, self.suffixes = (
            {word for line in guards[role] for word in line} for role in ("negation", "first_part", "last_part")
        )

    def _add_site_words(self, table: str) -> None:
        rows = (line.partition("\t") for line in table.splitlines())
        counts = {normalize_word(word): int(count) for word, _, count in rows if word.isalpha() and count.isdecimal()}
        # A small corpus gives unreliable frequencies, so scale its counts as if it had ten million words.
        scale = 9 - math.log10(max(sum(counts.values()), 10_000_000))
        for word, count in counts.items():
            zipf = max(math.log10(count or 1) + scale, _MIN_SITE_ZIPF)
            if word in self.words:
                self.words[word] = max(self.words[word], zipf)
            elif len(word) <= MAX_WORD_LENGTH:
                self.site[word] = zipf

    def get_zipf(self, word: str) -> float | None:
        """Return the Zipf frequency of `word`, or None if it is in no list."""
        zipf = self.words.get(word) or self.site.get(word)
        return zipf or (_LABEL_ZIPF if word in self.labels else self.attested.get(word))

    @cached_property
    def correction_targets(self) -> list[str]:
        """The words that a misspelling may be corrected to. Very rare dictionary words are excluded."""
        return [*(word for word, zipf in self.words.items() if zipf > 1 and len(word) <= MAX_WORD_LENGTH), *self.site]

    @cached_property
    def edit_distance_index(self) -> EditDistanceIndex:
        from clinie.cleaning.spelling.edit_distance import (
            EditDistanceIndex,
        )  # numpy is slow to import, and often not needed.

        return EditDistanceIndex(self.correction_targets)

    @cached_property
    def bigrams(self) -> dict[str, str]:
        """The Zipf frequency of each bigram, keyed by its words joined with an underscore."""
        return dict(read_table(self.language, "spelling/pairs.tsv"))

    def has_negation_prefix(self, word: str) -> bool:
        """Return whether `word` is a negation joined to a dictionary word, as in `deniesswelling`."""
        return any(
            word[:offset] in self.negations and word[offset:] in self.words for offset in range(4, len(word) - 3)
        )

    def is_derived(self, word: str) -> bool:
        """Return whether `word` is a known word with a prefix or suffix, or a closed compound of known words."""
        known = self.words
        for offset in range(2, len(word)):
            head, tail = word[:offset], word[offset:]
            if head in self.prefixes and len(tail) > 4 and tail in known:
                return True
            is_doubled = head[-1] == tail[0] and not word.endswith("ally")
            if tail in self.suffixes and offset > 4 and head in self.medical and not is_doubled:
                return True
            if PROFILES[self.language].has_closed_compounds and offset > 2 and len(tail) > 3 and known.get(tail, 0) > 2:
                stems = head, head.removesuffix("s")
                if head not in self.negations and any(known.get(stem, 0) > 2 for stem in stems):
                    return True
        return False
