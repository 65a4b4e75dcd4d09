"""Concept tables: TSV files that map aliases to concepts."""

import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from clinie.common.decoding import open_text
from clinie.common.errors import InputError
from clinie.storage.atomic import replace_atomically
from clinie.text.words import split_words

MEDICATION = "medication"
SYNONYM_WEIGHT = 0.8
"""Minimum weight of a synonym. An alias with a lower weight is only related to its concept."""
REMOVED_WEIGHT = 0.0
NARROWER_PREFIX = "@"
"""Prefix of an alias that is itself a narrower concept, as sertraline is of SSRI."""
RESULT_SEPARATOR = " = "
"""Separates a test from its required result, as in `QTc = 480..750` or `CYP2D6 = poor`."""
_MAX_EXPANSIONS = 10_000
_SOURCE_PREFIX = "# source: "
_CATEGORIES = {
    "condition": r"conditions?|diagnos[ie]s|diagnosen?|aandoening(en)?",
    "event": r"(adverse )?(events?|effects?|reactions?)|side effects?|aes?|bijwerking(en)?",
    MEDICATION: r"medications?|medicines?|drugs?|meds|medicatie|geneesmiddel(en)?",
}


class ConceptRow(NamedTuple):
    category: str
    concept: str
    weight: float
    aliases: list[str]


def read_concepts(path: Path) -> Iterator[tuple[str, ConceptRow]]:
    """Yield the source and the row for each line of the table at `path`."""
    source = path.stem
    with open_text(path) as lines:
        for line_number, line in enumerate(lines, 1):
            if line.startswith(_SOURCE_PREFIX):
                source = line.removeprefix(_SOURCE_PREFIX).strip()
            if line.startswith("#") or line.isspace():
                continue
            try:
                category, concept, weight, *aliases = line.rstrip("\r\n").split("\t")
                row = ConceptRow(category, concept, float(weight), aliases[0].split("|") if aliases else [])
            except ValueError:
                raise InputError(
                    f"{path}, line {line_number}: expected a category, a concept, a weight and aliases, "
                    f"separated by tabs."
                ) from None
            if "/" in line and any(_count_expansions(alias) > _MAX_EXPANSIONS for alias in row.aliases):
                raise InputError(
                    f"{path}, line {line_number}: an alias expands to over {_MAX_EXPANSIONS:,} wordings. Split it."
                )
            yield source, row


def _count_expansions(alias: str) -> int:
    return math.prod(part.count("/") + 1 for part in alias.split())


def write_concepts(path: Path, source: str, rows: Iterable[ConceptRow], note: str = "") -> int:
    """Write `rows` to `path`, and return the row count."""
    row_count = 0
    with replace_atomically(path) as temporary_path, temporary_path.open("w", encoding="utf-8", newline="\n") as file:
        file.write((f"# {note}\n" if note else "") + f"{_SOURCE_PREFIX}{_sanitize_cell(source)}\n")
        for row in rows:
            aliases = "|".join(_sanitize_cell(alias) for alias in row.aliases)
            file.write(
                f"{_sanitize_cell(row.category)}\t{_sanitize_cell(row.concept)}\t{row.weight:g}\t{aliases}".rstrip("\t")
                + "\n"
            )
            row_count += 1
    return row_count


def normalize_category(name: str) -> str:
    """Return the standard category for `name` (`event` for `Side effects`), or "" if none matches."""
    words = " ".join(split_words(name.casefold()))
    return next((category for category, pattern in _CATEGORIES.items() if re.fullmatch(pattern, words)), "")


def escape_alias(text: str) -> str:
    """Return external `text` as an alias, without the characters that are syntax in a concept table."""
    return _sanitize_cell(text.replace("/", " ")).lstrip(f"{NARROWER_PREFIX}#")


def _sanitize_cell(text: str) -> str:
    return " ".join(text.replace("|", " ").split())
