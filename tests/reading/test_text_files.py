"""Plain text, DOCX, RTF and HTML input, and rejected files."""

import base64
import html
import struct
import zlib

import pytest
from document_factory import NOTE, build_pdf, build_zip, encode_image, render_page, split_words
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from clinie.reading.formats import MAX_UNCOMPRESSED_BYTES
from clinie.reading.normalization import normalize_raw_text
from clinie.reading.options import ReadingOptions, UnreadableDocumentError
from clinie.reading.settings import ReadingSettings
from clinie.reading.worker import ReadingTask, count_pages, read_page
from clinie.storage.extracted_page import ExtractedPage

allow_fixture_reuse = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def build_docx_xml(body):
    return f'<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">{body}</w:document>'


def build_paragraph(*runs):
    return "<w:p>" + "".join(f"<w:r><w:t>{html.escape(run)}</w:t></w:r>" for run in runs) + "</w:p>"


def test_text_drops_invisible_characters_and_splits_on_form_feed(page_reader):
    pages = page_reader(
        "a.txt", "\ufeff\x1b[32mRisperi\u00addone\u00a02 mg\r\n☒ \ufb01ts ☐ tremor\r\n\fPatie\u0308nt\n".encode()
    )
    assert [page.text for page in pages] == ["Risperidone 2 mg\n[x] fits [ ] tremor", "Patiënt"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-16-be"])
def test_non_utf8_text_requires_encoding_setting(page_reader, encoding):
    content = "Patiënt slaapt".encode(encoding)
    with pytest.raises(UnreadableDocumentError, match="text_encoding"):
        page_reader("a.txt", content)
    assert page_reader("a.txt", content, settings=ReadingSettings(text_encoding=encoding))[0].text == "Patiënt slaapt"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(("name", "markup"), [("a.txt", ""), ("a.html", '<meta charset="cp1252"><p>')])
def test_byte_order_mark_overrides_configured_and_declared_encoding(page_reader, encoding, name, markup):
    content = f"\ufeff{markup}Patiënt slaapt".encode(encoding)
    assert page_reader(name, content, settings=ReadingSettings(text_encoding="cp1252"))[0].text == "Patiënt slaapt"


def test_utf8_html_that_declares_utf16_is_decoded_as_utf8(page_reader):
    assert page_reader("a.html", '<meta charset="utf-16"><p>Patiënt'.encode())[0].text == "Patiënt"


def test_docx_text_tables_and_images_are_extracted(page_reader):
    row = f"<w:tr><w:tc>{build_paragraph('Lithium')}</w:tc><w:tc>{build_paragraph('600 mg')}</w:tc></w:tr>"
    body = f"{build_paragraph('No trem', 'or.')}<w:del>{build_paragraph('Struck out.')}</w:del><w:tbl>{row}</w:tbl>"
    members = {
        "word/document.xml": build_docx_xml(body),
        "word/header1.xml": build_docx_xml(build_paragraph("Mood clinic")),
        "word/media/image1.png": encode_image(render_page()),
    }
    typed, scanned = page_reader("a.docx", build_zip(members))
    assert typed.text == "Mood clinic\n\nNo tremor.\nLithium\t600 mg"
    assert (scanned.kind, split_words(scanned.text)) == ("scanned", split_words(NOTE))


def test_rtf_header_and_tables_are_extracted(page_reader):
    source = rb"{\rtf1\ansi{\header Mood clinic\par}Pati\'ebnt is \b moe\b0 .\par\trowd Lithium\cell 600 mg\cell\row}"
    lines = [line.strip() for line in page_reader("a.doc", source)[0].text.split("\n")]
    assert lines == ["Mood clinic", "Patiënt is moe.", "Lithium\t600 mg"]


def test_html_text_checkboxes_and_images_are_extracted(page_reader):
    source = f"""<html><head><style>p {{}}</style><script>hidden()</script></head><body><p>No
        <b>trem</b>or &amp; no rash</p><table><tr><td>Lithium</td>
        <td><p>600 mg</p></td></tr></table><input type=checkbox checked>Sedation<br><input type=checkbox>Nausea
        <img src="data:image/png;base64,{base64.b64encode(encode_image(render_page())).decode()}">"""
    typed, scanned = page_reader("a.html", source.encode())
    lines = [line for line in typed.text.split("\n") if line]
    assert lines == ["No tremor & no rash", "Lithium\t600 mg", "[x] Sedation", "[ ] Nausea"]
    assert split_words(scanned.text) == split_words(NOTE)


def test_corrupt_image_fails_only_its_page(tmp_path):
    (path := tmp_path / "a.html").write_text('<p>No tremor<img src="data:image/png;base64,A">')
    assert [read_page(ReadingTask(str(path), ReadingOptions(), page)).kind for page in (1, 2)] == ["typed", "failed"]


def build_png_with_declared_size(width, height, mode="L"):
    content = bytearray(encode_image(render_page(dpi=10).convert(mode)))
    content[16:24] = struct.pack(">II", width, height)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    return bytes(content)


def build_docx_with_declared_size(size):
    content = bytearray(build_zip({"word/document.xml": build_docx_xml("")}))
    struct.pack_into("<I", content, content.index(b"PK\x01\x02") + 24, size)
    return bytes(content)


REJECTED_FILES = {
    "empty.pdf": (b"", "is empty"),
    "empty.txt": (b"", "is empty"),
    "cut.pdf": (build_pdf(NOTE)[:300], "damaged or cut short"),
    "cut.png": (encode_image(render_page(dpi=50))[:900], "cut short"),
    "old.doc": (b"\xd0\xcf\x11\xe0", "save it as DOCX"),
    "notes.csv": (b"record_id,text", "clinie import"),
    "charts.zip": (build_zip({"a.txt": "a"}), "unpack"),
    "voice.mp3": (b"ID3", "not supported"),
    "large.png": (build_png_with_declared_size(13_000, 13_000), "150 million pixels"),
    "colour.png": (build_png_with_declared_size(8000, 8000, "RGB"), "50 million colour pixels"),
    "huge.png": (build_png_with_declared_size(60_000, 60_000), "150 million pixels"),
    "huge.docx": (build_docx_with_declared_size(MAX_UNCOMPRESSED_BYTES + 1), "over 200 MB"),
}


@pytest.mark.filterwarnings("ignore:Image size")
@pytest.mark.parametrize("name", REJECTED_FILES)
def test_rejected_file_error_names_cause(page_reader, name):
    content, cause = REJECTED_FILES[name]
    with pytest.raises(UnreadableDocumentError, match=cause):
        page_reader(name, content)


@allow_fixture_reuse
@given(st.lists(st.text("abZ09<>&{}\\\"'é€ ", min_size=1).filter(str.strip), min_size=1, max_size=5))
def test_all_formats_give_same_text(page_reader, lines):
    escaped = ["".join(rf"\u{ord(character)}?" for character in line) for line in lines]
    files = {
        "a.txt": "\r\n".join(["Note", *lines]).encode(),
        "a.html": "".join(f"<p>{html.escape(line)}" for line in ["Note", *lines]).encode(),
        "a.docx": build_zip({"word/document.xml": build_docx_xml("".join(map(build_paragraph, ["Note", *lines])))}),
        "a.rtf": (r"{\rtf1\ansi " + r"\par ".join(["Note", *escaped]) + "}").encode(),
    }
    for name, content in files.items():
        assert page_reader(name, content)[0].text.split() == " ".join(["Note", *lines]).split(), name


@given(st.text())
def test_normalized_text_is_encodable_and_idempotent(text):
    assert normalize_raw_text(normalize_raw_text(text).encode().decode()) == normalize_raw_text(text)


VALID_FILES = {
    "a.pdf": build_pdf("Mrs Quill sleeps well"),
    "a.docx": build_zip({"word/document.xml": build_docx_xml(build_paragraph("Mrs Quill sleeps well"))}),
    "a.rtf": rb"{\rtf1\ansi Mrs Quill sleeps well\par}",
    "a.html": b"<html><p>Mrs Quill sleeps well</p></html>",
}


@allow_fixture_reuse
@given(st.sampled_from(sorted(VALID_FILES)), st.floats(0, 1), st.binary(max_size=8), st.booleans())
def test_corrupt_file_is_read_or_fails_without_quoting_content(
    tmp_path_factory, name, fraction, random_bytes, is_truncated
):
    offset = int(fraction * len(VALID_FILES[name]))
    path = tmp_path_factory.mktemp("damaged") / name
    path.write_bytes(
        VALID_FILES[name][:offset]
        + random_bytes
        + (b"" if is_truncated else VALID_FILES[name][offset + len(random_bytes) :])
    )
    task = ReadingTask(str(path), ReadingOptions(), 1)
    page_count = count_pages(task)
    page = page_count if isinstance(page_count, ExtractedPage) else read_page(task)
    assert bool(page.reason) == (page.kind in ("poor", "failed"))
    assert "Quill" not in page.reason


def test_latin_1_html_is_decoded_as_cp1252(page_reader):
    [page] = page_reader("note.html", '<meta charset="ISO-8859-1"><p>She doesn’t smoke…'.encode("cp1252"))
    assert page.text == "She doesn’t smoke…"


@pytest.mark.parametrize("size", [1, 4096])
def test_nul_filled_text_file_is_unreadable_not_blank(page_reader, size):
    with pytest.raises(UnreadableDocumentError, match="not utf-8 text"):
        page_reader("note.txt", bytes(size))


def test_rtf_with_metafile_only_image_is_rejected(page_reader):
    metafile = r"{\pict\wmetafile8\picw100 " + "0100" * 600 + "}"
    assert len(page_reader("word.rtf", (r"{\rtf1\ansi Seen today.{\nonshppict" + metafile + "}}").encode())) == 1
    with pytest.raises(UnreadableDocumentError, match="unsupported format"):
        page_reader("wordpad.rtf", (r"{\rtf1\ansi Seen today." + metafile + "}").encode())


def test_docx_svg_fallback_is_ignored(page_reader):
    members = {
        "word/document.xml": build_docx_xml(build_paragraph("Seen today.")),
        "word/media/image2.svg": "<svg/>" * 200,
    }
    assert [page.text for page in page_reader("note.docx", build_zip(members))] == ["Seen today."]
