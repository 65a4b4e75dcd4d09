"""The default engine: Tesseract's recognition model, run by ONNX Runtime on lines segmented by clinie."""

from functools import cache

import numpy as np

from clinie.languages import Language
from clinie.reading.ocr.engines import get_bundled_model_path
from clinie.reading.ocr.line_recognizer import LineRecognizer
from clinie.reading.ocr.line_segmentation import LineImage, segment_lines
from clinie.reading.ocr.preprocessing import PixelArray
from clinie.reading.options import ReadingOptions
from clinie.reading.words import Word, compute_mean_confidence


@cache
def _load_recognizer(language: Language) -> LineRecognizer:
    return LineRecognizer(get_bundled_model_path(language, ".onnx"), language)


def recognize_words(image: PixelArray, letter_height: float, options: ReadingOptions) -> list[Word]:
    recognizer = _load_recognizer(options.language)
    return [
        word.translate(line_image.left, line_image.top)
        for line_image in segment_lines(image, letter_height)
        for word in recognizer.recognize_line(line_image.image, width_scale=0.85 if line_image.letter_count > 20 else 1)
    ]


def score_legibility(
    line_images: list[LineImage], language: Language, *, flipped: bool = False, max_lines: int = 6
) -> float:
    """Return a recognition score from 0 to 1 for the start of the `max_lines` lines with the most letters."""
    longest_lines = sorted(line_images, key=lambda line_image: -line_image.letter_count)[:max_lines]
    samples = [line_image.image[:, : 14 * len(line_image.image)] for line_image in longest_lines]
    words = [
        word for image in samples for word in _load_recognizer(language).recognize_line(np.rot90(image, 2 * flipped))
    ]
    # Rules and dashes are recognized as strokes and punctuation in any orientation, so exclude those.
    letter_count = sum(character.isalnum() and character not in "Il1i" for word in words for character in word.text)
    return compute_mean_confidence(words) * min(1, letter_count / 8)
