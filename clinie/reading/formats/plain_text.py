"""Reader for plain text, and for the content extracted from DOCX, RTF and HTML."""

import io
from contextlib import suppress
from typing import TYPE_CHECKING

from clinie.common.decoding import decode_text
from clinie.common.errors import InputError
from clinie.reading.normalization import normalize_raw_text
from clinie.reading.options import ReadingOptions, UnreadableDocumentError
from clinie.storage.extracted_page import ExtractedPage

if TYPE_CHECKING:
    from clinie.reading.ocr.preprocessing import PixelArray

ContentPart = str | bytes | UnreadableDocumentError
"""Text, in which a form feed starts a page; an embedded image; or the error for an unreadable embedded object."""
MIN_IMAGE_BYTES = 1000
"""A smaller image is assumed to be a bullet or a spacer."""


class TextDocumentReader:
    """The text pages come first, followed by one page per image."""

    def __init__(self, parts: list[ContentPart], options: ReadingOptions) -> None:
        self._options = options
        texts = [
            normalize_raw_text(page) for part in parts if isinstance(part, str) for page in part.rstrip().split("\f")
        ]
        images = [part for part in parts if isinstance(part, bytes) and len(part) >= MIN_IMAGE_BYTES]
        non_text_parts: list[ContentPart] = [
            *dict.fromkeys(images),
            *(part for part in parts if isinstance(part, UnreadableDocumentError)),
        ]
        self._pages: list[ContentPart] = [*texts, *non_text_parts] if any(texts) else non_text_parts or [""]

    def __len__(self) -> int:
        return len(self._pages)

    def read_page(self, page_index: int) -> ExtractedPage:
        part = self._pages[page_index]
        if isinstance(part, UnreadableDocumentError):
            raise part
        if isinstance(part, str):
            return ExtractedPage("typed" if part else "blank", part)
        from clinie.reading.formats.image import ImageReader

        return ImageReader(io.BytesIO(part), self._options).read_page(0)

    def render_page(self, page_index: int) -> PixelArray | None:
        from clinie.reading.formats.image import ImageReader

        part = self._pages[page_index]
        return ImageReader(io.BytesIO(part), self._options).render_page(0) if isinstance(part, bytes) else None

    def close(self) -> None:
        self._pages.clear()


def decode_document(content: bytes, encoding: str) -> str:
    with suppress(InputError):
        # NUL characters identify a binary or partly zero-filled file; trailing ones are padding.
        if "\0" not in (text := decode_text(content, "it", encoding)).rstrip("\0"):
            return text
    raise UnreadableDocumentError(
        f"it is not {encoding[:20]} text; save it as UTF-8, or set `text_encoding` in clinie.toml"
    )


def parse_plain_text(content: bytes, options: ReadingOptions) -> list[ContentPart]:
    return [decode_document(content, options.settings.text_encoding)]
