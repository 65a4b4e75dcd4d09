"""Streams word counts from PubMed XML, MEDLINE exports, unigram counts or plain text."""

import csv
import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Literal, TextIO
from xml.etree import ElementTree

from clinie.cleaning.spelling.lexicon import MAX_WORD_LENGTH
from clinie.cleaning.word_lists import normalize_word
from clinie.common.decoding import TextDecodingError, open_text
from clinie.common.errors import InputError
from clinie.text.words import LEXEME_PATTERN

WordSourceFormat = Literal["pubmed", "medline", "counts", "text"]

MAX_SITE_WORDS = 300_000
"""A site's lexicon keeps this many of the most frequent words."""
_MAX_COUNTER_SIZE = 3_000_000
_MAX_CHUNK_LENGTH = 1 << 20
_GROUPED_NUMBER = re.compile(r"\d{1,3}(?:[,.'’\s]\d{3}){1,5}")
_NUMBER = re.compile(r"\d{1,18}(?:[.,]\d{1,18})?(?:[eE]\+?\d{1,2})?")
_MAX_ROW_LENGTH = 300
_MEDLINE_FIELD = re.compile(r"[A-Z]{2,4} {0,2}- ")
_XML_TEXT_TAGS = frozenset(("ArticleTitle", "AbstractText"))
_XML_RECORD_TAGS = frozenset(("PubmedArticle", "PubmedBookArticle"))


def count_file_words(job: tuple[Path, WordSourceFormat | None]) -> Counter[str]:
    """Count a file's normalized words. If `job` gives no format, detect it from the first lines."""
    path, source_format = job
    try:
        with open_text(path) as file:
            chunks = _iter_chunks(file)
            head = list(islice(chunks, 50))
            lines = chain(head, chunks)
            source_format = source_format or _detect_format([line for line in head if line.strip()])
            if source_format == "counts":
                return _normalize_counts(filter(None, map(_parse_count_row, lines)))
            if source_format == "text":
                return _count_words(lines)
            return _count_words(_iter_pubmed_texts(lines) if source_format == "pubmed" else _iter_medline_texts(lines))
    except TextDecodingError as error:
        raise InputError(f"{error} The name of a gzipped file must end in .gz.") from None
    except EOFError, gzip.BadGzipFile, zlib.error:
        raise InputError(f"{path} is truncated or corrupt. Copy it again.") from None
    except ElementTree.ParseError as error:
        raise InputError(f"{path}, line {error.position[0]}: the XML is truncated or corrupt. Copy it again.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check its path and permissions.") from None


def add_counts(total: Counter[str], additional: Iterable[str] | Counter[str]) -> None:
    """Add `additional` to `total`. To bound memory, drop the rarer half when it exceeds `_MAX_COUNTER_SIZE`."""
    total.update(additional)
    if len(total) > _MAX_COUNTER_SIZE:
        most_frequent = dict(total.most_common(_MAX_COUNTER_SIZE // 2))
        total.clear()
        total.update(most_frequent)


def _iter_chunks(file: TextIO) -> Iterator[str]:
    """Yield the lines of `file`. A very long line is split into chunks at word boundaries."""
    remainder = ""
    while chunk := file.readline(_MAX_CHUNK_LENGTH):
        offset = chunk.rfind(" ") + 1 if len(chunk) == _MAX_CHUNK_LENGTH and chunk[-1] != "\n" else 0
        yield remainder + chunk[: offset or None]
        remainder = chunk[offset:] if offset else ""
    yield remainder


def _detect_format(head: list[str]) -> WordSourceFormat:
    if head and head[0].lstrip().startswith(("<?xml", "<!DOCTYPE Pubmed", "<Pubmed")):
        return "pubmed"
    if any(line.startswith("PMID- ") for line in head[:5]):
        return "medline"
    count_row_count = sum(bool(_parse_count_row(line)) for line in head)
    return "counts" if count_row_count >= len(head) / 2 else "text"


def _iter_pubmed_texts(chunks: Iterable[str]) -> Iterator[str]:
    parser: ElementTree.XMLPullParser[ElementTree.Element] = ElementTree.XMLPullParser()
    for chunk in chunks:
        parser.feed(chunk)
        for event in parser.read_events():
            if isinstance(element := event[-1], ElementTree.Element):
                if element.tag in _XML_TEXT_TAGS:
                    yield "".join(element.itertext())
                elif element.tag in _XML_RECORD_TAGS:
                    element.clear()
    parser.close()


def _iter_medline_texts(lines: Iterable[str]) -> Iterator[str]:
    """Yield titles and abstracts. The other fields are mostly authors and addresses."""
    is_text_field = False
    for line in lines:
        if field := _MEDLINE_FIELD.match(line):
            is_text_field, line = field[0].rstrip(" -") in ("TI", "AB"), line[field.end() :]
        if is_text_field:
            yield line


def _count_words(texts: Iterator[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for text in texts:
        add_counts(counts, LEXEME_PATTERN.findall(text.lower()))
    return _normalize_counts(counts.items())


def _parse_count_row(line: str) -> tuple[str, int] | None:
    """Return the row's first word and the number after it, or else the number before it."""
    if len(line) > _MAX_ROW_LENGTH:
        return None
    cells = line.split()
    if len(cells) == 2 and cells[0].isalpha() and cells[1].isdecimal():
        return cells[0], int(cells[1])
    if separator := next((character for character in "\t;|," if character in line), None):
        cells = [
            cell.strip() for cell in next(csv.reader([line.strip()], delimiter=separator, skipinitialspace=True), [])
        ]
    elif len(cells) != 2:
        return None
    numbers = list(map(_parse_count, cells))
    index = next((index for index, cell in enumerate(cells) if cell and numbers[index] is None), None)
    if index is None or " " in cells[index]:
        return None
    count = next((number for number in numbers[index:] + numbers[:index] if number is not None), None)
    return None if count is None else (cells[index], count)


def _parse_count(cell: str) -> int | None:
    """Parse a count. Counts are integers, so `1.200` and `1,200` are both 1200."""
    if _GROUPED_NUMBER.fullmatch(cell):
        return int("".join(filter(str.isdecimal, cell)))
    return round(float(cell.replace(",", "."))) if _NUMBER.fullmatch(cell) else None


def _normalize_counts(rows: Iterable[tuple[str, int]]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for word, count in rows:
        norm = normalize_word(word)
        if norm.isalpha() and 1 < len(norm) <= MAX_WORD_LENGTH:
            counts[norm] += count
            if len(counts) > _MAX_COUNTER_SIZE:
                add_counts(counts, ())
    return counts
