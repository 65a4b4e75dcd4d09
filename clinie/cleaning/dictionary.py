"""The dictionary that distinguishes valid words from OCR errors."""

from collections.abc import Container
from functools import cache
from itertools import chain

from clinie.cleaning.word_lists import read_cells


@cache
def load_dictionary(language: str) -> Container[str]:
    """Return the correctly spelled general and medical words, lowercased and without accents."""
    tables = (read_cells(language, f"spelling/{name}.tsv") for name in ("general", "biomedical", "drugs"))
    return frozenset(chain.from_iterable(cells[::2] for cells in tables))
