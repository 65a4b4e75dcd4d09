"""A checksum of the installed code and data that decide masking, so that an upgrade re-cleans existing records."""

import zlib
from functools import cache
from pathlib import Path

from clinie.common.resources import LEXICON_DIRECTORY
from clinie.languages import Language

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_SOURCE_PACKAGES = "cleaning", "reading", "storage", "text", "tables", "languages", "common"
"""`cleaning` and every package that the import layers allow it to use."""
_UNRELATED_DIRECTORIES = frozenset({"__pycache__", "formats", "ocr", "concepts", "evidence", "tesseract"})
"""Every other directory counts, with files of any type, so that a new model or word list is included by default."""


def list_fingerprinted_files(language: Language) -> list[Path]:
    paths = []
    for root in *(_PACKAGE_DIRECTORY / package for package in _SOURCE_PACKAGES), LEXICON_DIRECTORY / language:
        for directory, subdirectories, file_names in root.walk():
            subdirectories[:] = set(subdirectories) - _UNRELATED_DIRECTORIES
            paths += [directory / name for name in file_names if not name.endswith(".md")]
    return sorted(paths)


@cache
def compute_installation_checksum(language: Language) -> int:
    checksum = 0
    for path in list_fingerprinted_files(language):
        checksum = zlib.crc32(path.read_bytes(), checksum)
    return checksum
