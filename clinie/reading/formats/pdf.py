"""PDF reader. A valid text layer is used directly, and all other page content is read by OCR."""

import logging
import math
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Any, NamedTuple

import pypdfium2
import pypdfium2.raw as pdfium

from clinie.reading.formats import MAX_PIXELS
from clinie.reading.formats.pdf_text_layer import PdfTextLayer, extract_text_layer, is_plausible_text
from clinie.reading.layout import compose_text
from clinie.reading.options import ReadingOptions, UnreadableDocumentError
from clinie.reading.words import Word, compute_mean_confidence
from clinie.storage.extracted_page import ExtractedPage, PageWordBoxes
from clinie.text.words import RUN_PATTERN

if TYPE_CHECKING:
    from clinie.reading.ocr.preprocessing import PixelArray

_TYPED_PIXELS_PER_POINT = 2
_DEFAULT_RENDER_PIXELS, _MAX_RENDER_PIXELS = 1700 * 2200, 2550 * 3300
_MIN_IMAGE_AREA_RATIO = 0.012
"""As a fraction of the page area. A smaller image is assumed to be a logo or a signature."""

# pypdfium2 warns that it cannot run a static XFA form, but all of its fields also exist as AcroForm fields.
logging.getLogger("pypdfium2").setLevel(logging.ERROR)


class _PageGraphics(NamedTuple):
    """Properties of a page's content other than its visible text."""

    needs_ocr: bool
    native_pixel_count: float
    """The page's pixel count at the resolution of its largest image."""
    has_hidden_text: bool


class PdfReader:
    def __init__(self, path: Path, options: ReadingOptions) -> None:
        self._path, self._options = path, options
        for self._password in None, *options.passwords:
            try:
                self._pdf = pypdfium2.PdfDocument(path, self._password)
                break
            except pypdfium2.PdfiumError as error:
                if error.err_code != pdfium.FPDF_ERR_PASSWORD:
                    raise UnreadableDocumentError("the PDF is damaged or cut short; copy or export it again") from None
        else:
            raise UnreadableDocumentError("it needs a password; give it with `clinie ocr --ask-password`")
        if self._pdf.get_formtype() == pdfium.FORMTYPE_XFA_FULL:
            raise UnreadableDocumentError("it is a dynamic XFA form; open it in Adobe Reader and print it to PDF")
        self._pdf.init_forms()
        self._has_attachments = self._pdf.count_attachments() > 0

    def __len__(self) -> int:
        return len(self._pdf)

    def close(self) -> None:
        self._pdf.close()

    def render_page(self, page_index: int) -> PixelArray:
        with closing(self._pdf[page_index]) as pdf_page:
            return self._render_image(pdf_page, page_index, _analyze_graphics(pdf_page))

    def read_page(self, page_index: int) -> ExtractedPage:
        with closing(self._pdf[page_index]) as pdf_page:
            layer, graphics = extract_text_layer(pdf_page, self._pdf.formenv), _analyze_graphics(pdf_page)
            if graphics.needs_ocr or layer.is_incomplete or not is_plausible_text(layer.words):
                extracted_page = self._read_with_ocr(
                    pdf_page, self._render_image(pdf_page, page_index, graphics), layer, graphics
                )
            else:
                extracted_page = _extract_typed_page(pdf_page, layer)
        if layer.has_attachments or (self._has_attachments and page_index == 0):
            return ExtractedPage(
                "poor", extracted_page.text, "files are attached to it; save them beside it", None, extracted_page.boxes
            )
        return extracted_page

    def _read_with_ocr(
        self, page: Any, image: PixelArray, layer: PdfTextLayer, graphics: _PageGraphics
    ) -> ExtractedPage:
        from clinie.reading.ocr.page_recognition import compute_text_coverage, recognize_image, recognize_page
        from clinie.reading.ocr.preprocessing import PreprocessedPage, erase_words, rotate_image

        to_pixels = _build_pixel_transform(page, image.shape[1] / page.get_width())
        layer_words = [to_pixels(word) for word in layer.words]
        if not is_plausible_text(layer.words):
            full_result = recognize_image(image, self._options)
            layer_boxes = [full_result.page.project_word(word, image.shape) for word in layer_words]
            overlapping_words = [
                word for word in full_result.words if any(box.contains_center(word) for box in layer_boxes)
            ]
            is_legible = full_result.kind == "scanned" or compute_mean_confidence(overlapping_words) > 0.85
            if (
                is_legible
                and _count_tokens(full_result.words)
                and _compute_token_overlap(layer.words, full_result.words) < 0.5
            ):
                return full_result.to_extracted_page()
            if graphics.has_hidden_text or (layer.is_incomplete and full_result.kind != "blank"):
                return full_result.to_extracted_page()
        elif graphics.has_hidden_text and compute_text_coverage(image, layer_words) < 0.85:
            return recognize_image(image, self._options).to_extracted_page()
        extra_lines = [[to_pixels(word) for word in extra_line] for extra_line in layer.extra_lines]
        residual_image = erase_words(
            image, [*layer_words, *(word for extra_line in extra_lines for word in extra_line)]
        )
        angle = (90 * layer.quarter_turns + page.get_rotation()) % 360
        # On a mostly typed page, the text layer determines the orientation and the letter height.
        if layer_words and compute_text_coverage(image, layer_words) > 0.5:
            letter_height = 0.55 * median(
                min(word.height, word.right - word.left) if angle % 180 else word.height for word in layer_words
            )
            residual_result = recognize_page(
                PreprocessedPage(rotate_image(residual_image, angle), letter_height, angle), self._options
            )
        else:
            residual_result = recognize_image(residual_image, self._options)
        if residual_result.kind == "blank":
            return _extract_typed_page(page, layer)
        is_aligned = (residual_result.page.angle + 45 - angle) % 360 < 90
        if residual_result.kind == "scanned" and len(layer_words) > len(residual_result.words):
            residual_result = residual_result._replace(kind="typed")
        layer_words, extra_lines = (layer_words, extra_lines) if is_aligned else ([], [layer_words, *extra_lines])
        projected_lines = [
            [residual_result.page.project_word(word, image.shape) for word in words]
            for words in (layer_words, *extra_lines)
        ]
        return residual_result._replace(words=residual_result.words + projected_lines[0]).to_extracted_page(
            projected_lines[1:]
        )

    def _render_image(self, page: Any, page_index: int, graphics: _PageGraphics) -> PixelArray:
        import numpy as np

        pixel_count = min(max(graphics.native_pixel_count, _DEFAULT_RENDER_PIXELS), _MAX_RENDER_PIXELS)
        scale = math.sqrt(pixel_count / math.prod(page.get_size()))
        if self._options.settings.engine == "system":
            from pdf2image import convert_from_path

            # Poppler would get a password on its command line, where other users can see it.
            if self._password is None:
                dpi, number = round(72 * scale), page_index + 1
                timeout = math.ceil(self._options.settings.page_seconds)
                options: dict[str, Any] = {"first_page": number, "last_page": number, "timeout": timeout}
                return np.asarray(convert_from_path(self._path, dpi, use_cropbox=True, grayscale=True, **options)[0])
        elif (embedded_image := _extract_full_page_jpeg(page)) is not None:
            return embedded_image
        # Rounding up would add a row, and resample a scan that could have been copied pixel for pixel.
        bitmap = page.render(scale * (1 - 1e-6), grayscale=True)
        return np.array(bitmap.to_numpy()).reshape(bitmap.height, bitmap.width)


def _extract_full_page_jpeg(page: Any) -> PixelArray | None:
    """Return the pixels of a page that is a single JPEG, else None. Decoding is five times faster than rendering."""
    import cv2
    import numpy as np

    if pdfium.FPDFPage_CountObjects(page) != 1 or pdfium.FPDFPage_GetAnnotCount(page):
        return None
    image = next(page.get_objects())
    if image.type != pdfium.FPDF_PAGEOBJ_IMAGE or image.get_filters()[-1:] != ["DCTDecode"]:
        return None
    (left, bottom, right, top), (width, height) = page.get_bbox(), image.get_px_size()
    fills_page = np.allclose(image.get_matrix().get(), (right - left, 0, 0, top - bottom, left, bottom), atol=1)
    has_square_pixels = math.isclose(width * (top - bottom), height * (right - left), rel_tol=0.005)
    if not (
        fills_page and has_square_pixels and 0.9 * _DEFAULT_RENDER_PIXELS < width * height < 2 * _MAX_RENDER_PIXELS
    ):
        return None
    bitmap = image.get_bitmap()
    pixels = bitmap.to_numpy().reshape(height, width, -1)
    grayscale = pixels[..., 0] if bitmap.n_channels == 1 else cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
    # A mostly dark image may be only the colour layer for a mask that contains the text.
    if np.median(grayscale[::16, ::16]) < 128:
        return None
    upright: PixelArray = np.rot90(grayscale, -page.get_rotation() // 90).copy()
    return upright


def _count_tokens(words: list[Word]) -> Counter[str]:
    return Counter(RUN_PATTERN.findall(" ".join(word.text for word in words).lower()))


def _compute_token_overlap(layer_words: list[Word], ocr_words: list[Word]) -> float:
    return (_count_tokens(layer_words) & _count_tokens(ocr_words)).total() / max(_count_tokens(layer_words).total(), 1)


def _build_pixel_transform(page: Any, scale: float, quarter_turns: int | None = None) -> Callable[[Word], Word]:
    """Return a transform from PDF points to page pixels, as displayed or rotated clockwise by `quarter_turns`."""
    x0, y0, x1, y1 = page.get_bbox()
    quarter_turns = page.get_rotation() // 90 if quarter_turns is None else quarter_turns

    def to_pixels(word: Word) -> Word:
        box = (word.left - x0) * scale, (y1 - word.bottom) * scale, (word.right - x0) * scale, (y1 - word.top) * scale
        for turn in range(quarter_turns % 4):
            height = (x1 - x0 if turn % 2 else y1 - y0) * scale
            box = height - box[3], box[0], height - box[1], box[2]
        return Word(word.text, *box)

    return to_pixels


def _extract_typed_page(page: Any, layer: PdfTextLayer) -> ExtractedPage:
    to_pixels = _build_pixel_transform(page, _TYPED_PIXELS_PER_POINT, -layer.quarter_turns)
    text, boxes = compose_text(
        list(map(to_pixels, layer.words)), [list(map(to_pixels, extra_line)) for extra_line in layer.extra_lines]
    )
    angle = (90 * layer.quarter_turns + page.get_rotation()) % 360
    width, height = (round(side * _TYPED_PIXELS_PER_POINT) for side in page.get_size()[:: -1 if angle % 180 else 1])
    return ExtractedPage("typed" if text else "blank", text, boxes=PageWordBoxes(width, height, angle, boxes))


def _analyze_graphics(page: Any) -> _PageGraphics:
    area = math.prod(page.get_size())
    image_area = largest_image_area = native_pixel_count = 0.0
    outline_segment_count, has_squares, has_hidden_text = 0, False, False
    containers = [(page.raw, pdfium.FPDFPage_CountObjects, pdfium.FPDFPage_GetObject, 1.0)]
    for container, count_objects, get_object, scale in containers:
        for index in range(count_objects(container)):
            item = get_object(container, index)
            kind = pdfium.FPDFPageObj_GetType(item)
            if kind == pdfium.FPDF_PAGEOBJ_TEXT:
                has_hidden_text = (
                    has_hidden_text
                    or pdfium.FPDFTextObj_GetTextRenderMode(item) == pdfium.FPDF_TEXTRENDERMODE_INVISIBLE
                )
                continue
            pdf_object = pypdfium2.PdfObject(item, page=page)
            if kind == pdfium.FPDF_PAGEOBJ_FORM:
                a, b, c, d, _, _ = pdf_object.get_matrix().get()
                nested_scale = scale * math.sqrt(abs(a * d - b * c))
                containers.append((item, pdfium.FPDFFormObj_CountObjects, pdfium.FPDFFormObj_GetObject, nested_scale))
                continue
            left, bottom, right, top = pdf_object.get_bounds()
            width, height = (right - left) * scale, (top - bottom) * scale
            has_squares = has_squares or (5 < width < 22 and abs(width - height) < 0.2 * width)
            if kind == pdfium.FPDF_PAGEOBJ_PATH:
                segments = pdfium.FPDFPath_CountSegments(item)
                outline_segment_count += segments if segments > 8 and (height < 40 or segments > 40) else 0
            elif kind == pdfium.FPDF_PAGEOBJ_IMAGE:
                size = math.prod(pdf_object.get_px_size())
                if size > MAX_PIXELS:
                    raise UnreadableDocumentError(
                        f"its scan has over {MAX_PIXELS // 10**6} million pixels; scan it at 300 dpi"
                    )
                image_area += width * height
                if width * height > largest_image_area:
                    largest_image_area, native_pixel_count = width * height, size * area / (width * height)
    return _PageGraphics(
        image_area > _MIN_IMAGE_AREA_RATIO * area or outline_segment_count > 60 or has_squares,
        native_pixel_count,
        has_hidden_text,
    )
