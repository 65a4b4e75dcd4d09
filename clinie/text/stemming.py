"""Word normalization, and the stems by which a term is matched against a chart."""

import re
import unicodedata
import zlib
from functools import cache
from itertools import product

import Stemmer

from clinie import __version__
from clinie.common.resources import read_lexicon_lines
from clinie.languages import PROFILES, Language
from clinie.text.words import split_words

_RULES_VERSION = "3"
"""Increment with any change to the code or to a language profile that changes a stem."""
_CANNOT = {"can't", "cant", "couldn't", "couldnt"}
_NEGATIVE_CONTRACTION = re.compile(r".+n't|(?:do|did|does|is|was|were|has|have|had|would)nt")


def fold_word(word: str) -> str:
    """Lowercase `word`, strip accents, and reduce a contraction to its meaningful part."""
    word = word.casefold()
    if not word.isascii():
        letters = unicodedata.normalize("NFKD", word.replace("’", "'"))
        word = "".join(letter for letter in letters if not unicodedata.combining(letter))
    if word in _CANNOT:
        return "cannot"
    return "not" if word.endswith("t") and _NEGATIVE_CONTRACTION.fullmatch(word) else word.partition("'")[0]


def expand_alternatives(phrase: str) -> list[str]:
    """Expand `low/no energy` to `low energy` and `no energy`. A slash between spaces is literal."""
    alternatives = (part.split("/") if part.strip("/") == part else [part] for part in phrase.split())
    return [" ".join(words) for words in product(*alternatives)]


class CachedStemmer(dict[str, str]):
    """Maps any word to its stem, computed on first access: `stemmer["Sedated"]`."""

    def __init__(self, language: Language) -> None:
        self.language = language
        self._stemmer = Stemmer.Stemmer(PROFILES[language].snowball_algorithm, 0)
        self._spelling_rules = [
            (re.compile(regex), replacement) for regex, replacement in PROFILES[language].spelling_rules
        ]
        self._listed_stems: dict[str, str] = {}
        self._regular_forms: dict[str, str] = {}
        for line in read_lexicon_lines(language, "evidence/word_forms.txt"):
            forms = [self.normalize_spelling(fold_word(word)) for word in line.split()]
            self._listed_stems |= dict.fromkeys(forms, forms[0])
            # Listing `reduce` also covers `reduced`, but `sedative` must not cover `sedation`.
            stems = ((form, self._stemmer.stemWord(form)) for form in forms)
            self._regular_forms |= {stem: forms[0] for form, stem in stems if form.removesuffix("e") == stem}
        self.stop_stems = frozenset(
            self[word] for line in read_lexicon_lines(language, "evidence/filler.txt") for word in line.split()
        )

    def normalize_spelling(self, word: str) -> str:
        for pattern, replacement in self._spelling_rules:
            word = pattern.sub(replacement, word)
        return word

    def __missing__(self, word: str) -> str:
        normalized = self.normalize_spelling(fold_word(word))
        if (stem := self._listed_stems.get(normalized)) is None:
            # The stemmer would conflate thyroiditis with thyroid, and mucositis with mucosal.
            stem = normalized if normalized.endswith("itis") else self._stemmer.stemWord(normalized) or word
            stem = self._regular_forms.get(stem, stem)
        self[word] = stem
        return stem

    def is_same_name(self, word: str, name: str) -> bool:
        """Return whether `word` is the drug `name` or its plural. `rapid` only shares a stem with Rapidal."""
        first, second = (
            self.normalize_spelling(fold_word(text)).removesuffix("s").removesuffix("e") for text in (word, name)
        )
        return first == second or first == f"{second}en"

    def is_inflection_of(self, word: str, name: str) -> bool:
        """Return whether `word` is a form of `name`, given that they share a stem.

        `Treated aggressively` does not mean aggression, nor `combating` combative.
        """
        is_adverb = word.endswith("ly") and not name.lower().endswith("ly")
        return not (is_adverb or (name.endswith("ive") and word.endswith(("ing", "at", "ats"))))

    def stem_text(self, text: str) -> list[str]:
        return [self[word] for word in split_words(text)]

    def get_content_stems(self, phrase: str) -> tuple[str, ...]:
        """Return the stems of `phrase` without stop words. A final `a` is kept, as in vitamin A."""
        stems = self.stem_text(phrase)
        content_stems = [stem for stem in stems if stem not in self.stop_stems]
        return tuple([*content_stems, "a"] if content_stems and stems[-1] == "a" else content_stems or stems)

    def get_phrase_key(self, phrase: str) -> str:
        """Return an order-independent key: `loss of appetite` and `Appetite loss` have the same one."""
        return " ".join(sorted(self.get_content_stems(phrase)))


@cache
def get_stemmer(language: Language) -> CachedStemmer:
    return CachedStemmer(language)


@cache
def get_stemmer_version(language: Language) -> int:
    """Return a checksum that changes whenever stems may change, to invalidate the caches that store them."""
    lines = (line for name in ("word_forms", "filler") for line in read_lexicon_lines(language, f"evidence/{name}.txt"))
    return zlib.crc32("\n".join([language, __version__, _RULES_VERSION, Stemmer.version(), *lines]).encode()) >> 1 or 1
