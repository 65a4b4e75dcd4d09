"""Pixel-based correction of glyphs that the recognizers confuse: I, l and |, and commas and periods."""

import re
from functools import cache
from itertools import zip_longest

import numpy as np
from msgspec.structs import replace

from clinie.common.resources import read_lexicon_lines
from clinie.languages import Language
from clinie.reading.ocr.dictionary_decoder import get_dictionary_decoder
from clinie.reading.ocr.preprocessing import PixelArray, binarize_image
from clinie.reading.words import Word

_VERTICAL_STROKES = re.compile(r"([Il|!i1t\[\]{}]{1,3})([.,:;)]?)")
_INVALID_L_PREFIX = re.compile(r"l[bcdfgklmnprstv][a-z]{2}")
_ROMAN_NUMERAL_CANDIDATE = re.compile(r"I+|Il|lI|ll|.*\|.*")


@cache
def _load_numeral_labels(language: Language) -> set[str]:
    return set(read_lexicon_lines(language, "numeral_labels.txt"))


def correct_vertical_strokes(words: list[Word], image: PixelArray, language: Language) -> None:
    """Correct vertical strokes to "I", as in "I advised" and "bipolar II", using context words and pixels."""
    for index, word in enumerate(words):
        if _INVALID_L_PREFIX.match(word.text) and not get_dictionary_decoder(language).is_known(word.text):
            word.text, word.spellings = f"I{word.text[1:]}", None
        if not (match := _VERTICAL_STROKES.fullmatch(word.text)) or (match[1].isdigit() and word.confidence >= 0.85):
            continue
        strokes, punctuation = match.groups()
        previous_text, next_text = (
            words[neighbor_index].text if 0 <= neighbor_index < len(words) else ""
            for neighbor_index in (index - 1, index + 1)
        )
        has_numeral_label = (
            previous_text.lower() in _load_numeral_labels(language) and not strokes.isdigit() and "t" not in strokes
        )
        if (
            len(word.text) == 1
            and not has_numeral_label
            and get_dictionary_decoder(language).can_follow_pronoun_i(next_text)
        ):
            word.text, word.confidence = "I", 1.0
        elif has_numeral_label or (_ROMAN_NUMERAL_CANDIDATE.fullmatch(strokes) and not _is_below_baseline(word, image)):
            word.text, word.confidence = "I" * max(len(strokes), _count_strokes(word, image)) + punctuation, 1.0


def correct_punctuation(words: list[Word], image: PixelArray) -> None:
    """Change a comma with no descender to a period, which ends a negation scope, and such a semicolon to a colon."""
    for word, next_word in zip_longest(words, words[1:]):
        text = word.text.rstrip(".,;:")
        if not text or not (punctuation := set(word.text[len(text) :])) & {",", ";"}:
            continue
        is_colon = bool(punctuation & {":", ";"})
        next_text = next_word.text if next_word else ""
        if (is_colon or not next_text[:1].islower()) and _measure_descent(word, image) < 0.05:
            word.text = text + (":" if is_colon else ".")


def _crop_ink_mask(word: Word, image: PixelArray, margin: float = 0) -> PixelArray:
    rows = slice(max(0, int(word.top)), int(word.bottom) + 1)
    crop = image[rows, max(0, int(word.left - margin)) : int(word.right + margin) + 1]
    return binarize_image(crop) > 0 if crop.size else np.zeros((1, 1), bool)


def _count_strokes(word: Word, image: PixelArray) -> int:
    heights = _crop_ink_mask(word, image).sum(axis=0)
    is_stroke = heights > 0.7 * heights.max()
    stroke_count = int(np.count_nonzero(np.diff(is_stroke.astype(int), prepend=0) == 1))
    return stroke_count if stroke_count <= 3 else 0


def _find_bottom_edges(ink_mask: PixelArray) -> PixelArray:
    bottom_edges: PixelArray = (len(ink_mask) - ink_mask[::-1].argmax(axis=0))[ink_mask.any(axis=0)]
    return bottom_edges


def _is_below_baseline(word: Word, image: PixelArray) -> bool:
    """Return whether `word` extends below the baseline, as | does. True if no adjacent text gives a baseline."""
    glyph_bottoms = _find_bottom_edges(_crop_ink_mask(word, image))
    line_bottoms = _find_bottom_edges(_crop_ink_mask(word, image, 4 * word.height))
    return not 0 < 2 * len(glyph_bottoms) < len(line_bottoms) or bool(
        np.median(glyph_bottoms) > np.percentile(line_bottoms, 70) + 0.07 * word.height
    )


def _measure_descent(word: Word, image: PixelArray) -> float:
    """Return how far the last glyph of `word` extends below the baseline, as a fraction of the line height."""
    end_box = replace(word, left=word.right - 0.4 * word.height, bottom=word.bottom + 0.15 * word.height)
    ink_mask = _crop_ink_mask(end_box, image)
    starts = np.flatnonzero(np.diff(ink_mask.any(axis=0).astype(int)) == 1)
    # A glyph that touches the preceding letter has no detectable start column.
    glyph_bottoms = _find_bottom_edges(ink_mask[:, starts[-1] if len(starts) else ink_mask.shape[1] // 2 :])
    line_bottoms = _find_bottom_edges(_crop_ink_mask(end_box, image, 3 * word.height))
    return float(glyph_bottoms.max() - np.percentile(line_bottoms, 60)) / word.height if len(glyph_bottoms) else 1.0
