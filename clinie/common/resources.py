"""Paths of the data files that ship with clinie."""

from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
# The data is inside the package directory in a wheel, and in its parent directory in a checkout.
_DATA_ROOT = _PACKAGE_DIRECTORY if (_PACKAGE_DIRECTORY / "lexicons").is_dir() else _PACKAGE_DIRECTORY.parent

LEXICON_DIRECTORY = _DATA_ROOT / "lexicons"
SAMPLE_DOCS_DIRECTORY = _DATA_ROOT / "sample_docs"


def read_lexicon_lines(language: str, file_name: str) -> list[str]:
    """Return the lines of a bundled lexicon file, excluding blank lines and `#` comments."""
    lines = (LEXICON_DIRECTORY / language / file_name).read_text("utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]
