"""One reader per file format. Formats are detected by magic bytes; only plain text is detected by extension."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from clinie.reading.options import ReadingOptions, UnreadableDocumentError
from clinie.storage.extracted_page import ExtractedPage

if TYPE_CHECKING:
    from clinie.reading.ocr.preprocessing import PixelArray

MAX_PAGES = 100_000
MAX_PIXELS = 150_000_000
MAX_UNCOMPRESSED_BYTES = 200_000_000
"""The size limit for a text, RTF or HTML file, and for the sum of a DOCX file's parts."""

_IMAGE_MAGIC = re.compile(
    rb"\x89PNG|\xff\xd8\xff|II[*+]\0|MM\0[*+]|GIF8[79]a|BM....\0\0\0\0|RIFF....WEBP|....jP  ", re.DOTALL
)
_HTML_MAGIC = re.compile(rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?<(!doctype html|html)", re.IGNORECASE)
_UNSUPPORTED_REASONS = {
    ".csv .tsv .xlsx .xls .ods .jsonl .parquet": "it is a table; read it with `clinie import`",
    ".doc .odt .wpd .pages": "this word processor format is not supported; save it as DOCX or PDF",
    ".zip .7z .rar .gz .tar": "it is an archive; unpack it",
    ".pdf .docx .png .jpg .jpeg .tif .tiff .rtf": "it is damaged, encrypted, or not what its name says; copy it again",
}


class DocumentReader(Protocol):
    """Page indices are 0-based. Any method may raise `UnreadableDocumentError`."""

    def __len__(self) -> int: ...

    def read_page(self, page_index: int) -> ExtractedPage: ...

    def render_page(self, page_index: int) -> PixelArray | None:
        """Return the page's image, with square pixels; `None` for a text-only page."""

    def close(self) -> None: ...


def open_document(path: Path, options: ReadingOptions) -> DocumentReader:
    with path.open("rb") as file:
        header = file.read(1024)
    suffix = path.suffix.lower()
    if not header:
        raise UnreadableDocumentError("the file is empty; copy it again")
    if header.startswith(b"%PDF-") or (suffix == ".pdf" and b"%PDF-" in header):
        from clinie.reading.formats.pdf import PdfReader

        return PdfReader(path, options)
    if _IMAGE_MAGIC.match(header):
        from clinie.reading.formats.image import ImageReader

        return ImageReader(path, options)
    from clinie.reading.formats import docx, markup, plain_text

    if header.startswith(b"PK\x03\x04") and suffix in (".docx", ".docm", ".doc", ""):
        parse_content = docx.parse_docx
    elif header.lstrip().startswith(b"{\\rtf"):
        parse_content = markup.parse_rtf
    elif suffix in (".html", ".htm", ".xhtml") or _HTML_MAGIC.match(header):
        parse_content = markup.parse_html
    elif suffix in (".txt", ".text", ".md"):
        parse_content = plain_text.parse_plain_text
    else:
        reason = next((reason for suffixes, reason in _UNSUPPORTED_REASONS.items() if suffix in suffixes.split()), None)
        raise UnreadableDocumentError(
            reason or "this kind of file is not supported; save it as PDF, DOCX, an image or .txt"
        )
    if path.stat().st_size > MAX_UNCOMPRESSED_BYTES:
        raise UnreadableDocumentError(f"it is over {MAX_UNCOMPRESSED_BYTES // 10**6} MB; split it")
    return plain_text.TextDocumentReader(parse_content(path.read_bytes(), options), options)
