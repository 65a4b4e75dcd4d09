"""Reading a phrase list from a text file (one phrase per line) or from a table column."""

import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from clinie.common.decoding import decode_text
from clinie.common.errors import InputError
from clinie.tables.normalization import normalize_unicode
from clinie.tables.parser import open_table


def read_phrase_list(path: Path, column_names: Sequence[str]) -> list[str]:
    """Return the phrases in `path`. A `.txt` file, one with no extension, or `-` (stdin) has one phrase per line."""
    if path.suffix.lower() not in ("", ".txt"):
        with open_table(path, {column_names[0]: column_names[1:]}, column_names[:1]) as table:
            return [row[column_names[0]] for row in table if row[column_names[0]]]
    try:
        text = decode_text(_read_stdin() if str(path) == "-" else path.read_bytes(), path)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check its name.") from None
    return list(filter(None, map(normalize_unicode, text.splitlines())))


@cache
def _read_stdin() -> bytes:
    """Read standard input. The result is cached, because a command may be retried."""
    return sys.stdin.buffer.read()
