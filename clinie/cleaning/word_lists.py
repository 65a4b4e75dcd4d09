"""Reads the bundled word lists, and normalizes words to the form that the lists use."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import chain

from clinie.common.resources import LEXICON_DIRECTORY, read_lexicon_lines
from clinie.languages import PROFILES, Language
from clinie.text.words import LEXEME_PATTERN, WORD_INTERNAL_CHARACTERS

MAX_VALUE_LENGTH = 200
"""Maximum number of letters and digits in a mask list term or a roster cell."""
_IGNORED_CHARACTERS = re.compile(f"[{WORD_INTERNAL_CHARACTERS}'’]")
_PUNCTUATION_TO_SPACE = {code_point: " " for code_point in range(128) if not chr(code_point).isalnum()}


def normalize_word(word: str) -> str:
    """Return `word` in lower case, without accents."""
    if word.isascii():
        return word.lower().replace("'", "")
    return _IGNORED_CHARACTERS.sub("", unicodedata.normalize("NFKD", word).casefold())


def normalize_words(text: str) -> list[str]:
    """Return the normalized lexemes of `text`."""
    if text.isascii() and "'" not in text:  # Equivalent, and several times faster.
        return text.lower().translate(_PUNCTUATION_TO_SPACE).split()
    return [normalize_word(word) for word in LEXEME_PATTERN.findall(text)]


def read_cells(language: str, name: str) -> list[str]:
    """Return the two columns of a generated list, interleaved. A single `split` call keeps startup fast."""
    text = (LEXICON_DIRECTORY / language / name).read_text("utf-8")
    return text[text.index("\n", text.rfind("#")) :].split()


def read_table(language: str, name: str) -> Iterator[tuple[str, str]]:
    cells = read_cells(language, name)
    return zip(cells[::2], cells[1::2], strict=True)


def read_words(language: str, name: str) -> set[str]:
    return {word for line in read_lexicon_lines(language, name) for word in line.split()}


def read_roles(language: str, name: str) -> dict[str, list[list[str]]]:
    """Return the lines of words under each `[role]` heading."""
    roles: dict[str, list[list[str]]] = {}
    lines: list[list[str]] = []
    for line in read_lexicon_lines(language, name):
        if line.startswith("["):
            lines = roles[line.strip("[]")] = []
        else:
            lines.append(line.split())
    return roles


def read_cues(language: Language) -> dict[str, list[str]]:
    """Return the identifier cue words of each role, including the date components in the language profile."""
    cues = {role: list(chain(*lines)) for role, lines in read_roles(language, "identifiers/cues.txt").items()}
    cues["month"] += " ".join(PROFILES[language].month_names).split()
    cues.setdefault("ordinal", []).extend(PROFILES[language].ordinal_suffixes)
    return cues
