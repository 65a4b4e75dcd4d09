"""Extraction of a PDF page's text layer, form fields and annotations. Coordinates are in points, y upwards."""

import ctypes
import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pypdfium2.raw as pdfium

from clinie.reading.normalization import normalize_raw_text
from clinie.reading.words import CHECKED_BOX, UNCHECKED_BOX, Word

_WORD = re.compile(r"[^\s\x02\ufffe]+[\x02\ufffe]?")
_UNMAPPED_GLYPH = re.compile("[\x00\x01\x03-\x08\x0e-\x1b\x7f-\x9f\ue000-\uefff\uf100-\uf8ff\ufffd]|[\uf000-\uf0ff]{3}")
_GRAPHIC_ANNOTATION_TYPES = pdfium.FPDF_ANNOT_INK, pdfium.FPDF_ANNOT_STAMP
_CHECKABLE_FIELD_TYPES = pdfium.FPDF_FORMFIELD_CHECKBOX, pdfium.FPDF_FORMFIELD_RADIOBUTTON


@dataclass
class PdfTextLayer:
    words: list[Word] = field(default_factory=list)
    """`top` is the smaller y value, as elsewhere, so here it is the word's lower edge."""
    extra_lines: list[list[Word]] = field(default_factory=list)
    """Comments, and text whose rotation differs from the dominant one."""
    quarter_turns: int = 0
    """The dominant text rotation, in clockwise quarter turns."""
    is_incomplete: bool = False
    """The page has visible content with no extractable text."""
    has_attachments: bool = False


def extract_text_layer(page: Any, form: Any) -> PdfTextLayer:
    layer = PdfTextLayer()
    text_page = page.get_textpage()
    try:
        _add_text(layer, text_page.raw)
    finally:
        text_page.close()
    for index in range(pdfium.FPDFPage_GetAnnotCount(page)):
        if annotation := pdfium.FPDFPage_GetAnnot(page, index):
            _add_annotation(layer, annotation, form)
            pdfium.FPDFPage_CloseAnnot(annotation)
    return layer


def _get_page_text(handle: Any) -> str:
    """Return the text with one character per PDFium character index, so that offsets map to character boxes."""
    character_count = pdfium.FPDFText_CountChars(handle)
    if character_count <= 0:
        return ""
    buffer = (ctypes.c_ushort * (2 * character_count + 1))()
    written_count = pdfium.FPDFText_GetText(handle, 0, character_count, buffer) - 1
    text = bytes(buffer)[: 2 * written_count].decode("utf-16-le", "replace")
    if len(text) == character_count:
        return text
    return "".join(chr(min(pdfium.FPDFText_GetUnicode(handle, index), 0x10FFFF)) for index in range(character_count))


def _add_text(layer: PdfTextLayer, handle: Any) -> None:
    text = _get_page_text(handle)
    is_plain_ascii = text.isascii() and text.replace("\r\n", "").isprintable()
    first_box, last_box = pdfium.FS_RECTF(), pdfium.FS_RECTF()
    get_character_box = pdfium.FPDFText_GetLooseCharBox
    first_pointer = ctypes.byref(first_box)
    last_pointer = ctypes.byref(last_box)
    words_by_rotation: dict[int, list[Word]] = {}
    for line in re.finditer("[^\r\n]+", text):
        rotation = round(pdfium.FPDFText_GetCharAngle(handle, line.start()) / (math.pi / 2)) % 4
        words = words_by_rotation.setdefault(rotation, [])
        for match in _WORD.finditer(text, *line.span()):
            word = match[0]
            if not is_plain_ascii:
                if _UNMAPPED_GLYPH.search(word):
                    layer.is_incomplete = True
                    continue
                if not (word := normalize_raw_text(re.sub("[\x02\ufffe]", "-", word))):
                    continue
            get_character_box(handle, match.start(), first_pointer)
            get_character_box(handle, match.end() - 1, last_pointer)
            if rotation:
                x_values = (first_box.left, first_box.right, last_box.left, last_box.right)
                y_values = (first_box.top, first_box.bottom, last_box.top, last_box.bottom)
                words.append(Word(word, min(x_values), min(y_values), max(x_values), max(y_values)))
            else:
                words.append(
                    Word(word, first_box.left, first_box.bottom, max(last_box.right, first_box.right), first_box.top)
                )
    if words_by_rotation:
        layer.quarter_turns = max(words_by_rotation, key=lambda rotation: len(words_by_rotation[rotation]))
        layer.words = words_by_rotation.pop(layer.quarter_turns)
        layer.extra_lines = list(filter(None, words_by_rotation.values()))


def _add_annotation(layer: PdfTextLayer, annotation: Any, form: Any) -> None:
    kind, rectangle = pdfium.FPDFAnnot_GetSubtype(annotation), pdfium.FS_RECTF()
    if kind in (pdfium.FPDF_ANNOT_POPUP, pdfium.FPDF_ANNOT_LINK):
        return
    pdfium.FPDFAnnot_GetRect(annotation, rectangle)
    left, right = sorted((rectangle.left, rectangle.right))
    bottom, top = sorted((rectangle.bottom, rectangle.top))
    layer.is_incomplete |= kind in _GRAPHIC_ANNOTATION_TYPES
    layer.has_attachments |= kind == pdfium.FPDF_ANNOT_FILEATTACHMENT
    if kind != pdfium.FPDF_ANNOT_WIDGET:
        if text := _read_pdfium_string(pdfium.FPDFAnnot_GetStringValue, annotation, b"Contents"):
            layer.extra_lines.append([Word(text, left, bottom, right, top)])
        return
    if pdfium.FPDFAnnot_GetFlags(annotation) & pdfium.FPDF_ANNOT_FLAG_HIDDEN:
        return
    if not form:
        # A page that was copied out of its form keeps its fields only as annotations.
        state = _read_pdfium_string(pdfium.FPDFAnnot_GetStringValue, annotation, b"AS")
        text = _read_pdfium_string(pdfium.FPDFAnnot_GetStringValue, annotation, b"V")
        text = (UNCHECKED_BOX if state == "Off" else CHECKED_BOX) if state else text
    elif pdfium.FPDFAnnot_GetFormFieldType(form, annotation) in _CHECKABLE_FIELD_TYPES:
        text = CHECKED_BOX if pdfium.FPDFAnnot_IsChecked(form, annotation) else UNCHECKED_BOX
    else:
        text = _read_pdfium_string(pdfium.FPDFAnnot_GetFormFieldValue, form, annotation)
    if text in (CHECKED_BOX, UNCHECKED_BOX):
        layer.words = [word for word in layer.words if not Word("", left, bottom, right, top).contains_center(word)]
    if text:
        # Align a tall field with the label at its top edge.
        layer.words.append(Word(text, left, top - 14 if top - bottom > 28 else bottom, right, top))


def _read_pdfium_string(getter: Callable[..., int], *arguments: Any) -> str:
    size = getter(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2 + 1))()
    getter(*arguments, buffer, size)
    return normalize_raw_text(bytes(buffer).decode("utf-16-le", "replace"))


def is_plausible_text(words: list[Word]) -> bool:
    """Check character frequencies: a font with a wrong character map yields mostly rare letters or symbols."""
    counts = Counter("".join([word.text for word in words[:: len(words) // 80 + 1]]).lower())
    letter_count = sum(frequency for character, frequency in counts.items() if character.isalpha())
    digit_and_punctuation_count = sum(counts[character] for character in "0123456789.,:/-_()[]")
    common_letter_count = sum(counts[character] for character in "etaoinsrld")
    return (
        common_letter_count >= 0.56 * letter_count
        and letter_count + digit_and_punctuation_count >= 0.85 * counts.total()
        and letter_count >= 0.2 * counts.total()
    )
