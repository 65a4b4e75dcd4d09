"""Every reader of a user's file honours a byte order mark, and refuses bytes that it cannot decode."""

import gzip
import io
from pathlib import Path

import pytest

from clinie.cleaning.spelling.word_counts import count_file_words
from clinie.common.decoding import decode_text, open_text, wrap_stream
from clinie.common.errors import InputError
from clinie.storage.file_io import read_text
from clinie.storage.settings import read_settings
from clinie.tables.phrase_lists import read_phrase_list
from clinie.terminology.concept_tables import read_concepts
from clinie.terminology.importers import read_vocabulary

# The file name, its text, a reader, and the expected result.
READERS = [
    ("terms.txt", "Ménière\r\n", lambda path: read_phrase_list(path, ["term"]), ["Ménière"]),
    ("terms.csv", "term\r\nMénière\r\n", lambda path: read_phrase_list(path, ["term"]), ["Ménière"]),
    ("always_mask.txt", "Ménière\r\n", read_text, "Ménière\n"),
    ("clinie.toml", 'format = 1\r\nlanguage = "nl"\r\nx = "é"', lambda path: read_settings(path)["x"], "é"),
    ("aliases.tsv", "event\tMénière\t1\r\n", lambda path: [row.concept for _, row in read_concepts(path)], ["Ménière"]),
    (
        "terms.obo",
        "[Term]\r\nid: X:1\r\nname: ménière\r\n",
        lambda path: [row.concept for row in read_vocabulary(path, "en")],
        ["ménière"],
    ),
    ("words.txt", "Ménière and Ménière", lambda path: count_file_words((path, "text"))["meniere"], 2),
]
for_each_reader = pytest.mark.parametrize(
    ("name", "text", "read_file", "expected"), READERS, ids=[name for name, *_ in READERS]
)


@for_each_reader
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_reader_honours_byte_order_mark(tmp_path, name, text, read_file, expected, encoding):
    (tmp_path / name).write_bytes(f"\ufeff{text}".encode(encoding))
    assert read_file(tmp_path / name) == expected


@for_each_reader
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-32"])
def test_reader_error_names_file_and_encoding(tmp_path, name, text, read_file, expected, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    with pytest.raises(InputError, match=f"{name} is not UTF-(8|16LE) text"):
        read_file(tmp_path / name)


@pytest.mark.parametrize("encoding", ["cp1252", "cp850", "mac_roman", "latin-1", "utf-16-be", "utf-8-sig"])
def test_python_codec_names_are_accepted(encoding):
    assert decode_text("Ménière".encode(encoding), "a.txt", encoding) == "Ménière"


@pytest.mark.parametrize("encoding", ["klingon", "base64"])
def test_unknown_encoding_is_rejected(encoding):
    with pytest.raises(InputError, match=f'no encoding "{encoding}"'):
        decode_text(b"a", "a.txt", encoding)


def test_characters_and_line_endings_survive_chunk_boundaries(tmp_path):
    lines = ["é😀\r\n"] * 50_000
    content = "".join(lines).encode("utf-16")
    assert list(wrap_stream(io.BytesIO(content), Path("a.txt"), newline="")) == lines
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(content))
    with open_text(tmp_path / "a.txt.gz") as file:
        assert list(file) == ["é😀\n"] * len(lines)


def test_truncated_final_character_is_rejected():
    with pytest.raises(InputError, match="not UTF-8"):
        decode_text("café".encode()[:-1], "a.txt")
