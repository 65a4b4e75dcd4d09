"""A character n-gram model that scores an unknown word as a name versus a general or medical word."""

from clinie.cleaning.word_lists import read_table


def extract_character_ngrams(word: str) -> list[str]:
    padded = f"_{word}_"
    return [padded[start : start + size] for size in (2, 3, 4) for start in range(len(padded) - size + 1)]


class NameNgramModel:
    def __init__(self, language: str) -> None:
        self._weights = dict(read_table(language, "identifiers/shapes.tsv"))

    def compute_name_odds(self, word: str) -> float:
        """Return the log odds that `word` is a name: above 0 for `Kowalczyk`, far below for `Lumateperone`."""
        return sum(float(self._weights.get(ngram, 0)) for ngram in extract_character_ngrams(word))
