"""HTML and RTF parsers. Linked resources are never fetched."""

import base64
import re
from collections.abc import Iterator
from html.parser import HTMLParser
from typing import override
from urllib.parse import unquote

from clinie.reading.formats.plain_text import ContentPart, decode_document
from clinie.reading.options import ReadingOptions, UnreadableDocumentError
from clinie.reading.words import CHECKED_BOX, UNCHECKED_BOX

_CHARSET = re.compile(rb"<meta[^>]{1,200}charset=[\"']?(?!utf-16)([\w-]+)", re.IGNORECASE)
"""A page whose markup is readable as ASCII is not UTF-16, whatever it declares."""
_BLOCK_TAG = re.compile(
    "p|div|br|hr|h[1-6]|li|d[td]|[uod]l|table|caption|pre|section|article|header|footer|blockquote|legend"
)
_RTF_PICTURE = re.compile(
    r"\\(?:nonshppict|shprslt)|\\((?:png|jpeg|emf)blip|(?:wmetafile|dibitmap)\d*)"
    r"(?:\\[a-z]+-?\d* ?|\{[^{}]*\}|\s)*+([0-9a-fA-F\s]+)"
)
_RTF_AUXILIARY_GROUP = re.compile(r"\{\\(?:\*\\)?(?:(?:header|footer)[lrf]?|footnote|annotation|shptxt)\b")


class _HtmlTextExtractor(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.text: list[str] = []
        self.images: list[ContentPart] = []
        self._hidden_tag = ""
        self._is_preformatted = self._in_cell = False

    @override
    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {name: value or "" for name, value in attrs}
        self._hidden_tag = tag if tag in ("script", "style") or (tag == "option" and "selected" not in values) else ""
        self._is_preformatted |= tag == "pre"
        if tag in ("td", "th"):
            self.text.append("\t")
            self._in_cell = True
        elif tag == "input":
            kind = values.get("type", "text").lower()
            if kind in ("checkbox", "radio"):
                self.text.append(f" {CHECKED_BOX if 'checked' in values else UNCHECKED_BOX} ")
            elif kind not in ("hidden", "password", "submit", "button"):
                self.text.append(f" {values.get('value', '')} ")
        elif tag == "img" and (data := re.match(r"data:image/(?!svg)[\w.+-]+;base64,", values.get("src", ""))):
            try:
                self.images.append(base64.b64decode(unquote(values["src"][data.end() :]) + "=="))
            except ValueError:
                self.images.append(UnreadableDocumentError("a picture in it is damaged; export it again"))
        else:
            self._end_line(tag)

    @override
    def handle_endtag(self, tag: str) -> None:
        self._hidden_tag = ""
        self._is_preformatted &= tag != "pre"
        self._in_cell &= tag not in ("td", "th", "table")
        if tag != "br":
            self._end_line(tag)

    def _end_line(self, tag: str) -> None:
        if tag in ("tr", "title") or _BLOCK_TAG.fullmatch(tag):
            self.text.append("\v" if self._in_cell and tag != "tr" else "\n")

    @override
    def handle_data(self, data: str) -> None:
        if not self._hidden_tag:
            self.text.append(data if self._is_preformatted else re.sub(r"\s+", " ", data))


def parse_html(content: bytes, options: ReadingOptions) -> list[ContentPart]:
    charset_match = _CHARSET.search(content, 0, 4096)
    encoding = charset_match[1].decode().lower() if charset_match else options.settings.text_encoding
    parser = _HtmlTextExtractor()
    parser.feed(decode_document(content, encoding))
    parser.close()
    lines = [format_table_row(line.split("\t")) for line in "".join(parser.text).split("\n")]
    return [re.sub(r"\n{3,}", "\n\n", "\n".join(lines)), *parser.images]


def format_table_row(cells: list[str]) -> str:
    """Join `cells` on one line, unless a cell contains a long passage, which indicates a layout table."""
    parts = [[" ".join(line.split()) for line in re.split("[\n\v\f]", cell) if line.strip()] for cell in cells]
    separator = "\n" if any(len(lines) > 3 for lines in parts) or sum(map(bool, parts)) == 1 else " "
    return ("\t" if separator == " " else "\n").join(separator.join(lines) for lines in parts).strip()


def parse_rtf(content: bytes, options: ReadingOptions) -> list[ContentPart]:
    from striprtf.striprtf import rtf_to_text

    # RTF is 7-bit text that declares its code page; bytes above 0x7F are decoded as cp1252.
    source = content.decode("cp1252", "replace")
    images = list(_iter_rtf_images(source))
    # striprtf drops headers, footers, notes and text boxes, unless they look like plain groups.
    source = _RTF_AUXILIARY_GROUP.sub(r"{\\par ", source)
    source = re.sub(r"\\cell\b ?", r"\\tab ", re.sub(r"\\page\b ?", "\f", source))
    text = rtf_to_text(source, errors="replace")  # type: ignore[no-untyped-call, unused-ignore]
    return [text, *images]


def _iter_rtf_images(source: str) -> Iterator[bytes]:
    """Yield embedded images. A metafile is unreadable and becomes a failed page, so legacy fallbacks are skipped."""
    is_fallback = False
    for kind, hex_text in _RTF_PICTURE.findall(source):
        if kind and not (is_fallback and kind.startswith("wmetafile")):
            digits = "".join(hex_text.split())
            yield bytes.fromhex(digits[: len(digits) // 2 * 2])
        is_fallback = not kind
