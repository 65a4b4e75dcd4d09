"""Stop words that the published methods remove. The lists contain no negation words."""

from functools import cache

from clinie.common.resources import read_lexicon_lines
from clinie.languages import Language


@cache
def load_stop_words(language: Language) -> frozenset[str]:
    return frozenset(" ".join(read_lexicon_lines(language, "stop_words.txt")).split())
