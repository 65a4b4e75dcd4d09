"""RapidOCR's text detection and recognition models. Slow, but accurate on degraded pages."""

import math
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from clinie.common.errors import ClinieError
from clinie.languages import Language
from clinie.reading.ocr.line_recognizer import LineRecognizer, load_onnx_session
from clinie.reading.ocr.preprocessing import PixelArray
from clinie.reading.options import ReadingOptions
from clinie.reading.words import Word, compute_mean_confidence

_DETECTION_LETTER_HEIGHT = 9
_MAX_DETECTION_PIXELS = 1_100_000


class TextRegion(NamedTuple):
    """The rotated bounding box of a text line."""

    center: tuple[float, float]
    width: float
    height: float
    angle: float

    @property
    def box(self) -> Word:
        corners = cv2.boxPoints((self.center, (self.width, self.height), self.angle))
        return Word("", *corners.min(axis=0).tolist(), *corners.max(axis=0).tolist())


def _find_model_path(kind: str) -> Path:
    """Return the path of a model in RapidOCR's wheel. RapidOCR's API is avoided because it downloads missing files."""
    package = find_spec("rapidocr")
    if paths := package and package.origin and sorted(Path(package.origin).parent.glob(f"models/*_{kind}_*.onnx")):
        return paths[0]
    raise ClinieError("RapidOCR's models are missing. Install clinie again.")


@cache
def load_recognizer(language: Language) -> LineRecognizer:
    return LineRecognizer(_find_model_path("rec"), language)


def recognize_words(image: PixelArray, letter_height: float, options: ReadingOptions) -> list[Word]:
    return [
        word
        for region in detect_regions(image, letter_height)
        for word in recognize_region(image, region, options.language)
    ]


def detect_regions(image: PixelArray, letter_height: float) -> Iterator[TextRegion]:
    scale = min(_DETECTION_LETTER_HEIGHT / min(letter_height, 17), math.sqrt(_MAX_DETECTION_PIXELS / image.size), 1)
    size = [max(1, round(side * scale / 32)) * 32 for side in image.shape[::-1]]
    model_input = cv2.resize(image, size, interpolation=cv2.INTER_AREA).astype(np.float32) / 127.5 - 1
    probabilities = load_onnx_session(_find_model_path("det")).run(
        None, {"x": np.repeat(model_input[None, None], 3, axis=1)}
    )[0][0, 0]
    text_mask = cv2.dilate((probabilities > 0.3).astype(np.uint8), np.ones((2, 2), np.uint8))
    for contour in cv2.findContours(text_mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, box_width, box_height = cv2.boundingRect(contour)
        if min(box_width, box_height) < 3 or probabilities[top : top + box_height, left : left + box_width].max() < 0.6:
            continue
        points = (contour[:, 0] * np.divide(image.shape[::-1], size)).astype(np.float32)
        (x, y), (width, height), angle = cv2.minAreaRect(points)
        if round(angle / 90) % 2:
            width, height = height, width
        angle -= 90 * round(angle / 90)
        # The detector predicts a region shrunk in proportion to area / perimeter, so expand it.
        expansion = 1.6 * width * height / (width + height)
        yield TextRegion(
            (x, y), width + expansion, height + expansion, angle if max(width, height) > 3 * min(width, height) else 0
        )


def recognize_region(image: PixelArray, region: TextRegion, language: Language) -> list[Word]:
    size = math.ceil(region.width), math.ceil(region.height)
    transform: PixelArray = cv2.getRotationMatrix2D(region.center, region.angle, 1)
    transform[:, 2] += np.divide(size, 2) - region.center
    line_image = cv2.warpAffine(image, transform, size, borderValue=(255,))
    if region.height > 1.8 * region.width:
        best_words = max(
            (
                load_recognizer(language).recognize_line(np.rot90(line_image, quarter_turns))
                for quarter_turns in (1, 3, 0)
            ),
            key=compute_mean_confidence,
        )
        box = region.box
        return [Word(word.text, box.left, box.top, box.right, box.bottom, word.confidence) for word in best_words]
    slope, box = math.tan(math.radians(region.angle)), region.box
    return [
        word.translate(box.left, region.center[1] - size[1] / 2 + slope * (word.left + word.right - size[0]) / 2)
        for word in load_recognizer(language).recognize_line(line_image)
    ]
