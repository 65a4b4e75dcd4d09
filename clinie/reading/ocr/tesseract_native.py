"""Full Tesseract, with its own layout analysis and any installed language, as a library or a system executable."""

import os
from functools import cache
from pathlib import Path
from typing import Any

from clinie.common.errors import InputError
from clinie.languages import PROFILES
from clinie.reading.ocr.engines import get_bundled_model_path
from clinie.reading.ocr.preprocessing import PixelArray
from clinie.reading.options import ReadingOptions
from clinie.reading.words import Word

_DEFAULT_TESSDATA_DIRECTORIES = (
    "/usr/share/tesseract-ocr/5/tessdata",
    "/usr/share/tesseract-ocr/4.00/tessdata",
    "/usr/share/tesseract/tessdata",
    "/usr/share/tessdata",
    "/usr/local/share/tessdata",
    "/opt/homebrew/share/tessdata",
    "C:/Program Files/Tesseract-OCR/tessdata",
)


def get_tesseract_languages(options: ReadingOptions) -> list[str]:
    return list(options.settings.languages) or [PROFILES[options.language].tesseract_code]


def list_tessdata_directories() -> list[Path]:
    configured = [os.environ["TESSDATA_PREFIX"]] if "TESSDATA_PREFIX" in os.environ else []
    bundled = [get_bundled_model_path(language, ".traineddata").parent for language in PROFILES]
    return [*bundled, *(Path(directory) for directory in (*configured, *_DEFAULT_TESSDATA_DIRECTORIES))]


def find_tessdata_directory(language_codes: list[str]) -> Path:
    for directory in list_tessdata_directories():
        if all((directory / f"{language_code}.traineddata").is_file() for language_code in language_codes):
            return directory
    raise InputError(
        f"Cannot find Tesseract's data for {' and '.join(language_codes)}. Install it, set TESSDATA_PREFIX to "
        f"its directory, "
        "or change `languages` in clinie.toml."
    )


@cache
def _load_tesseract_api(*language_codes: str) -> Any:
    import tesserocr

    variables = {"tessedit_do_invert": "0", "debug_file": os.devnull}
    return tesserocr.PyTessBaseAPI(
        str(find_tessdata_directory(list(language_codes))), "+".join(language_codes), variables=variables
    )


def recognize_with_library(image: PixelArray, letter_height: float, options: ReadingOptions) -> list[Word]:
    api = _load_tesseract_api(*get_tesseract_languages(options))
    height, width = image.shape
    api.SetImageBytes(image.tobytes(), width, height, 1, width)
    return _parse_tsv(api.GetTSVText(0))


def recognize_with_executable(image: PixelArray, letter_height: float, options: ReadingOptions) -> list[Word]:
    """Run the system Tesseract. pytesseract uses temporary files, so a worker's TMPDIR is in `private/`."""
    import pytesseract
    from PIL import Image

    pil_image = Image.fromarray(image)
    pil_image.format = "PPM"
    return _parse_tsv(
        pytesseract.image_to_data(
            pil_image, "+".join(get_tesseract_languages(options)), timeout=options.settings.page_seconds
        )
    )


def _parse_tsv(tsv: str) -> list[Word]:
    """Parse Tesseract's TSV output. Each word gets its line's top and bottom, as with the other engines."""
    words, top, bottom = [], 0, 0
    for level, *_, left, y, width, height, confidence, text in (row.split("\t", 11) for row in tsv.split("\n") if row):
        if level == "4":
            top, bottom = int(y), int(y) + int(height)
        elif level == "5" and text.strip():
            words.append(Word(text.strip(), int(left), top, int(left) + int(width), bottom, float(confidence) / 100))
    return words
