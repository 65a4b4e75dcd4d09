"""Checks for which OCR engines and languages are usable on this machine."""

import shutil
from collections.abc import Iterator
from importlib.util import find_spec
from typing import NamedTuple

from clinie.common.decoding import lookup_encoding
from clinie.common.errors import InputError
from clinie.common.plugins import load_plugin
from clinie.languages import DEFAULT_LANGUAGE, PROFILES
from clinie.reading.options import ReadingOptions
from clinie.reading.settings import BUILTIN_ENGINES, ReadingSettings

_SAMPLE_TEXT = "The patient sleeps well"


class OcrEngineCheck(NamedTuple):
    name: str
    is_working: bool
    is_required: bool
    """Whether the default settings use it."""
    detail: str


def require_engine(options: ReadingOptions) -> None:
    """Raise `InputError` before reading if the configured encoding, engine or language is unavailable."""
    settings = options.settings
    try:
        lookup_encoding(settings.text_encoding)
    except InputError as error:
        raise InputError(f"{error} Correct `text_encoding` in clinie.toml.") from None
    if settings.engine not in BUILTIN_ENGINES:
        load_plugin("OCR engine", settings.engine, BUILTIN_ENGINES)
    elif settings.engine == "system":
        if missing_programs := [program for program in ("tesseract", "pdftoppm") if not shutil.which(program)]:
            raise InputError(
                f'`engine = "system"` needs {" and ".join(missing_programs)} on the PATH. Install Tesseract and '
                f"Poppler."
            )
        import pytesseract

        from clinie.reading.ocr.tesseract_native import get_tesseract_languages

        if missing_languages := set(get_tesseract_languages(options)) - set(pytesseract.get_languages()):
            raise InputError(
                f"This machine's Tesseract lacks {', '.join(sorted(missing_languages))}. Install that language."
            )
    elif settings.engine == "libtesseract" or (settings.languages and settings.engine == "tesseract"):
        if not find_spec("tesserocr"):
            raise InputError('These settings need tesserocr. Install it, or set `engine = "system"` in clinie.toml.')
        from clinie.reading.ocr.tesseract_native import find_tessdata_directory, get_tesseract_languages

        find_tessdata_directory(get_tesseract_languages(options))


def check_engines() -> Iterator[OcrEngineCheck]:
    """Run each engine on a rendered line of text, in each language that it has a model for."""
    import numpy as np
    from PIL import Image, ImageDraw, ImageFont

    from clinie.reading.ocr.engines import get_ocr_engine
    from clinie.reading.ocr.tesseract_native import list_tessdata_directories

    page = Image.new("L", (600, 200), 255)
    ImageDraw.Draw(page).text((60, 80), _SAMPLE_TEXT, 0, ImageFont.load_default(32))
    for engine in BUILTIN_ENGINES:
        for language in (DEFAULT_LANGUAGE,) if engine == "rapidocr" else PROFILES:
            options = ReadingOptions(language, ReadingSettings(engine=engine))
            try:
                require_engine(options)
                text = " ".join(word.text for word in get_ocr_engine(options)(np.asarray(page), 18, options))
                detail = "" if text == _SAMPLE_TEXT else f'It read "{_SAMPLE_TEXT}" as "{text}".'
            except Exception as error:
                detail = str(error)
            name = engine if engine == "rapidocr" else f"{engine} ({language})"
            yield OcrEngineCheck(name, not detail, engine in ("tesseract", "rapidocr"), detail)
    installed_languages = {
        path.stem for directory in list_tessdata_directories() for path in directory.glob("*.traineddata")
    } - {"osd"}
    yield OcrEngineCheck(
        "Tesseract languages", bool(installed_languages), False, ", ".join(sorted(installed_languages))
    )
