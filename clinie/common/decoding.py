"""Conversion of a user's file from bytes to text. A byte order mark overrides the requested encoding."""

import codecs
import gzip
import io
from collections.abc import Buffer, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO, override

import webencodings

from clinie.common.errors import InputError

_CHUNK_BYTES = 1 << 16


class TextDecodingError(InputError):
    """The bytes are invalid in the requested encoding."""


def lookup_encoding(name: str) -> webencodings.Encoding:
    """Return the encoding for a Python codec `name`. Latin-1 and ASCII mean cp1252, as they do in a browser."""
    try:
        "".encode(name)  # Rejects a codec that is not a text encoding, such as base64.
    except LookupError:
        raise InputError(f'There is no encoding "{name}". Common encodings are utf-8, cp1252 and utf-16.') from None
    codec = codecs.lookup(name)
    return webencodings.lookup(codec.name) or webencodings.Encoding(codec.name, codec)


def decode_chunks(chunks: Iterable[bytes], source: Path | str, encoding: str, errors: str = "strict") -> Iterator[str]:
    """Decode `chunks` lazily. `source` names the file in a `TextDecodingError`."""
    problem = f"{source} is not {encoding.upper()} text"
    try:
        texts, actual_encoding = webencodings.iter_decode(chunks, lookup_encoding(encoding), errors)
        problem = f"{source} is not {actual_encoding.name.upper()} text"
        for index, text in enumerate(texts):
            # UTF-32, and UTF-16 without a byte order mark, decode without an error but with a NUL in each character.
            if index == 0 and "\0" in text[:2] and errors == "strict":
                raise TextDecodingError(f"{problem}: it starts with NUL bytes. Save it as UTF-8.")
            yield text
    except UnicodeError:
        raise TextDecodingError(f"{problem}. Save it as UTF-8.") from None


def decode_text(content: bytes, source: Path | str, encoding: str = "utf-8") -> str:
    return "".join(decode_chunks([content], source, encoding))


class _Utf8Stream(io.RawIOBase):
    """Presents decoded chunks as a UTF-8 stream, so that `TextIOWrapper` can split it into lines."""

    def __init__(self, texts: Iterator[str]) -> None:
        self._texts, self._pending = texts, io.BytesIO()

    @override
    def readable(self) -> bool:
        return True

    @override
    def readinto(self, buffer: Buffer, /) -> int:
        if byte_count := self._pending.readinto(buffer):
            return byte_count
        self._pending = io.BytesIO(next(self._texts, "").encode())
        return self._pending.readinto(buffer)


def wrap_stream(
    stream: io.BufferedIOBase, source: Path, encoding: str = "utf-8", errors: str = "strict", newline: str | None = None
) -> TextIO:
    """Return a text view of `stream`, which the caller closes. `errors` and `newline` are as for `open`."""
    texts = decode_chunks(iter(lambda: stream.read(_CHUNK_BYTES), b""), source, encoding, errors)
    return io.TextIOWrapper(io.BufferedReader(_Utf8Stream(texts)), "utf-8", newline=newline)


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open `path` as text, decompressing it if its suffix is `.gz`."""
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
        yield wrap_stream(stream, path)
