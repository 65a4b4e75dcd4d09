"""Word documents: body, tables, text boxes, headers, notes, comments, form fields and embedded scans."""

import io
import re
import zipfile
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from clinie.reading.formats import MAX_UNCOMPRESSED_BYTES
from clinie.reading.formats.markup import format_table_row, parse_html, parse_rtf
from clinie.reading.formats.plain_text import ContentPart, parse_plain_text
from clinie.reading.options import ReadingOptions, UnreadableDocumentError
from clinie.reading.words import CHECKED_BOX, UNCHECKED_BOX

_TEXT_PARTS = r"header\d*", r"document\d*", "footnotes", "endnotes", "comments", r"footer\d*"
_EMBEDDED_PARSERS = {
    "htm": parse_html,
    "html": parse_html,
    "xhtml": parse_html,
    "rtf": parse_rtf,
    "txt": parse_plain_text,
}
_REDUNDANT_IMAGE_SUFFIXES = "svg", "wdp"
"""Word also stores a PNG or JPEG copy of images in these formats."""
_CHARACTER_TAGS = {"tab": "\t", "ptab": "\t", "cr": "\n", "noBreakHyphen": "-"}
# Deleted and moved text, the fallback copy of a text box, and paragraph properties, which contain tab stops.
_SKIPPED_TAGS = {"del", "moveFrom", "Fallback", "pPr"}


def parse_docx(content: bytes, options: ReadingOptions) -> list[ContentPart]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNCOMPRESSED_BYTES:
            raise UnreadableDocumentError(
                f"it unpacks to over {MAX_UNCOMPRESSED_BYTES // 10**6} MB; split it, or save it as PDF"
            )
        names = sorted(archive.namelist(), key=lambda name: (len(name), name))
        texts = [
            _extract_text(ElementTree.fromstring(archive.read(name))).strip()
            for part in _TEXT_PARTS
            for name in names
            if re.fullmatch(rf"word/{part}\.xml", name)
        ]
        if not texts:
            raise UnreadableDocumentError("it is not a Word document; save it as DOCX or PDF")
        parts: list[ContentPart] = ["\n\n".join(dict.fromkeys(texts))]
        for name in names:
            suffix = name.rpartition(".")[2].lower()
            if re.match("(word/)?media/.", name) and suffix not in _REDUNDANT_IMAGE_SUFFIXES:
                parts.append(archive.read(name))
            elif suffix in _EMBEDDED_PARSERS:
                parts += _EMBEDDED_PARSERS[suffix](archive.read(name), options)
            elif re.match("word/embeddings/.", name) or suffix in ("docx", "mht"):
                parts.append(UnreadableDocumentError("another file is embedded in it; save that beside it"))
    return parts


def _extract_text(element: Element) -> str:
    tag = element.tag.rpartition("}")[2]
    if tag == "t":
        return element.text or ""
    if tag in _SKIPPED_TAGS or tag in _CHARACTER_TAGS:
        return _CHARACTER_TAGS.get(tag, "")
    if tag == "br":
        return "\f" if _get_attribute(element, "type") == "page" else "\n"
    if tag == "sym":
        return chr(int(_get_attribute(element, "char") or "20", 16) | 0xF000)
    if tag == "checkBox":
        states = element.findall("{*}checked") + element.findall("{*}default")
        return CHECKED_BOX if states and _get_attribute(states[0]) not in ("0", "false", "off") else UNCHECKED_BOX
    if tag == "ddList":
        choices, selected = element.findall("{*}listEntry"), element.find("{*}result")
        return _get_attribute(choices[0 if selected is None else int(_get_attribute(selected))]) if choices else ""
    if tag == "tr":
        return (
            format_table_row([_extract_text(cell) for cell in element if not cell.tag.endswith(("Pr", "PrEx"))]) + "\n"
        )
    inner_text = "".join(map(_extract_text, element))
    return f"{inner_text}\n" if tag == "p" else f"\n{inner_text}" if tag == "txbxContent" else inner_text


def _get_attribute(element: Element, name: str = "val") -> str:
    return next((value for key, value in element.attrib.items() if key.endswith("}" + name)), "")
