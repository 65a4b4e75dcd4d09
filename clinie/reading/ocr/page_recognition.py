"""OCR of one page image: recognized words and a quality classification."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from clinie.languages import PROFILES
from clinie.reading.layout import compose_text
from clinie.reading.normalization import normalize_raw_text
from clinie.reading.ocr import tesseract_onnx
from clinie.reading.ocr.checkboxes import extract_checkboxes
from clinie.reading.ocr.engines import get_ocr_engine
from clinie.reading.ocr.glyph_correction import correct_punctuation, correct_vertical_strokes
from clinie.reading.ocr.line_segmentation import remove_ruling_lines, segment_lines
from clinie.reading.ocr.preprocessing import (
    PixelArray,
    PreprocessedPage,
    binarize_image,
    erase_words,
    find_letter_components,
    preprocess_image,
)
from clinie.reading.ocr.second_pass import find_unrecognized_components, run_second_pass
from clinie.reading.options import ReadingOptions
from clinie.reading.words import Word, compute_mean_confidence
from clinie.storage.extracted_page import ExtractedPage, PageWordBoxes
from clinie.storage.pages import PageKind

cv2.setNumThreads(1)

_DOTTED_LINE = re.compile(r"^\S{0,2}([a-z])\1{4,}\S{0,2}$")
"""The text that the recognizers output for a dotted line."""


class OcrPageResult(NamedTuple):
    words: list[Word]
    page: PreprocessedPage
    kind: PageKind
    reason: str = ""

    def to_extracted_page(self, extra_lines: Sequence[list[Word]] = ()) -> ExtractedPage:
        text, boxes = compose_text(self.words, extra_lines)
        height, width = self.page.image.shape
        return ExtractedPage(self.kind, text, self.reason, boxes=PageWordBoxes(width, height, self.page.angle, boxes))


def recognize_image(source_image: PixelArray, options: ReadingOptions) -> OcrPageResult:
    page = preprocess_image(source_image)
    return (
        recognize_page(_correct_orientation(page, options), options)
        if page.letter_height
        else OcrPageResult([], page, "blank")
    )


def recognize_page(page: PreprocessedPage, options: ReadingOptions) -> OcrPageResult:
    checkboxes, image = extract_checkboxes(page.image, page.letter_height)
    unruled_image = remove_ruling_lines(image, page.letter_height)
    words = get_ocr_engine(options)(unruled_image, page.letter_height, options)
    correct_vertical_strokes(words, unruled_image, options.language)
    # The second pass weights hypotheses by the project's language, so it would corrupt text in other languages.
    other_languages = set(options.settings.languages) - {PROFILES[options.language].tesseract_code}
    if options.settings.second_reader and options.settings.engine != "rapidocr" and not other_languages:
        words = run_second_pass(words, image, unruled_image, page.letter_height, options.language)
    correct_punctuation(words, unruled_image)
    for word in words:
        word.text = normalize_raw_text(word.text)
    if dotted_lines := [word for word in words if _DOTTED_LINE.search(word.text)]:
        words = [word for word in words if word not in dotted_lines]
        unruled_image = erase_words(unruled_image, dotted_lines)
    words = _remove_noise_words([word for word in words if word.text])
    kind, reason = _classify_quality(words, unruled_image, page.letter_height)
    return OcrPageResult(words + checkboxes, page, "scanned" if checkboxes and kind == "blank" else kind, reason)


def compute_text_coverage(source_image: PixelArray, words: list[Word]) -> float:
    """Return the fraction of the letter components in `source_image` that `words` cover."""
    component_count = len(find_letter_components(binarize_image(source_image)))
    return (
        1 - len(find_letter_components(binarize_image(erase_words(source_image, words)))) / component_count
        if component_count
        else 1.0
    )


def _remove_noise_words(words: list[Word]) -> list[Word]:
    """Drop low-confidence words of one or two characters, except within a line, where they may be "no" or a dose."""
    is_reliable = [word.confidence >= 0.5 or len(word.text) > 2 for word in words]

    def is_adjacent(word: Word, other: Word) -> bool:
        gap = max(word.left - other.right, other.left - word.right)
        return gap < word.height and other.top < (word.top + word.bottom) / 2 < other.bottom

    def is_in_text_line(index: int) -> bool:
        neighbor_count = sum(
            is_reliable[neighbor_index] and is_adjacent(words[index], words[neighbor_index])
            for neighbor_index in (index - 1, index + 1)
            if 0 <= neighbor_index < len(words)
        )
        return words[index].text.isalnum() and neighbor_count + len(words[index].text) >= 3

    return [word for index, word in enumerate(words) if is_reliable[index] or is_in_text_line(index)]


def _correct_orientation(page: PreprocessedPage, options: ReadingOptions) -> PreprocessedPage:
    # Fast path: most pages are upright, which a sample of the densest band confirms.
    band_height = round(12 * page.letter_height)
    band_brightness = np.convolve(page.image[:, ::8].sum(axis=1), np.ones(band_height), "valid")
    densest_band = page.image[int(band_brightness.argmin()) :][:band_height]
    if (
        tesseract_onnx.score_legibility(segment_lines(densest_band, page.letter_height), options.language, max_lines=3)
        > 0.78
    ):
        return page
    unruled_image = remove_ruling_lines(page.image, page.letter_height)
    line_images = segment_lines(unruled_image, page.letter_height)
    unrotated_score = tesseract_onnx.score_legibility(line_images, options.language)
    if unrotated_score > 0.75:
        return page
    scores = {0: unrotated_score + 0.1, 2: tesseract_onnx.score_legibility(line_images, options.language, flipped=True)}
    if scores[2] < 0.7:
        line_images = segment_lines(np.ascontiguousarray(np.rot90(unruled_image)), page.letter_height)
        scores |= {
            quarter_turns: tesseract_onnx.score_legibility(line_images, options.language, flipped=quarter_turns == 3)
            - 0.1
            for quarter_turns in (1, 3)
        }
    return page.rotate(max(scores, key=scores.__getitem__))


def _classify_quality(words: list[Word], image: PixelArray, letter_height: float) -> tuple[PageKind, str]:
    confident_words = [word for word in words if word.confidence >= 0.7]
    unrecognized_width = find_unrecognized_components(confident_words, image, letter_height)[:, 2].sum()
    recognized_width = sum(word.right - word.left for word in confident_words)
    if not words and unrecognized_width < 4 * letter_height:
        return "blank", ""
    if not confident_words:
        return "poor", "it has marks but no legible text: handwriting, a picture or a very bad scan"
    if compute_mean_confidence(words) < 0.75 or unrecognized_width > max(0.2 * recognized_width, 10 * letter_height):
        return "poor", "part of it is not legible: handwriting, a picture or a bad scan"
    return "scanned", ""
