"""The OCR engine protocol and engine selection. An engine maps a preprocessed, upright image to words."""

from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from clinie.common.plugins import load_plugin
from clinie.common.resources import LEXICON_DIRECTORY
from clinie.languages import PROFILES, Language

if TYPE_CHECKING:
    from clinie.reading.ocr.preprocessing import PixelArray
    from clinie.reading.options import ReadingOptions
    from clinie.reading.words import Word


class OcrEngine(Protocol):
    def __call__(self, image: PixelArray, letter_height: float, options: ReadingOptions) -> list[Word]:
        """Return the words of each line from left to right. `letter_height` is the typical letter height in pixels."""


def get_bundled_model_path(language: Language, suffix: str) -> Path:
    return LEXICON_DIRECTORY / language / "tesseract" / f"{PROFILES[language].tesseract_code}{suffix}"


def get_ocr_engine(options: ReadingOptions) -> OcrEngine:
    from clinie.reading.ocr import rapidocr_engine, tesseract_native, tesseract_onnx

    engines: dict[str, OcrEngine] = {
        "tesseract": tesseract_native.recognize_with_library
        if options.settings.languages
        else tesseract_onnx.recognize_words,
        "libtesseract": tesseract_native.recognize_with_library,
        "system": tesseract_native.recognize_with_executable,
        "rapidocr": rapidocr_engine.recognize_words,
    }
    return engines.get(options.settings.engine) or load_plugin("OCR engine", options.settings.engine, engines)
