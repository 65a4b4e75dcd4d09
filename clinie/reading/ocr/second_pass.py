"""The second OCR pass: RapidOCR rereads low-confidence words and regions that the first engine missed."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from clinie.languages import Language
from clinie.reading.ocr import rapidocr_engine
from clinie.reading.ocr.dictionary_decoder import WordHypotheses, get_dictionary_decoder
from clinie.reading.ocr.preprocessing import PixelArray, binarize_image, erase_words, find_letter_components
from clinie.reading.words import Word, merge_words

_HIGH_CONFIDENCE = 0.85
_MEDIUM_CONFIDENCE = 0.6
_UNKNOWN_WORD_CONFIDENCE = 0.98
_PAGE_UNCERTAIN_RATIO = 0.2
_PAGE_FRAGMENT_RATIO = 0.025
_PAGE_UNRECOGNIZED_COUNT = 12
_LINE_UNCERTAIN_RATIO = 0.12


def run_second_pass(
    words: list[Word], image: PixelArray, unruled_image: PixelArray, letter_height: float, language: Language
) -> list[Word]:
    uncertain_words = [word for word in words if not _is_acceptable(word, language)]
    # Short fragments outside prose lines indicate poor line segmentation, as on a dense form.
    line_word_counts = Counter(word.top for word in words)
    fragment_count = sum(
        len(word.text) < 3 and line_word_counts[word.top] < 5 and not _is_confident(word, language) for word in words
    )
    if (
        _sum_widths(uncertain_words) >= _PAGE_UNCERTAIN_RATIO * _sum_widths(words)
        or fragment_count >= max(3, _PAGE_FRAGMENT_RATIO * len(words))
        or len(find_unrecognized_components(words, unruled_image, letter_height)) >= _PAGE_UNRECOGNIZED_COUNT
    ):
        return _reread_lines(words, image, letter_height, language)
    return _reread_words(words, image, language)


def _sum_widths(words: list[Word]) -> float:
    return sum(word.right - word.left for word in words)


def _reread_words(words: list[Word], image: PixelArray, language: Language) -> list[Word]:
    runs = _group_uncertain_words(words, language)
    return [
        word
        for run in runs
        for word in (run if _is_acceptable(run[0], language) else _reread_run(run, image, language))
    ]


def _is_acceptable(word: Word, language: Language) -> bool:
    """Return whether `word` skips the second pass, which costs two lines' time and seldom changes a likely word.

    A word with a digit is skipped only at high confidence.
    """
    is_likely = word.confidence >= _MEDIUM_CONFIDENCE and not any(map(str.isdigit, word.text))
    return _is_confident(word, language) or (is_likely and get_dictionary_decoder(language).is_known(word.text))


def find_unrecognized_components(words: list[Word], image: PixelArray, letter_height: float) -> PixelArray:
    """Return the letter-sized connected components that no word in `words` covers."""
    components = find_letter_components(binarize_image(erase_words(image, words)))
    large: PixelArray = components[
        (components[:, 3] >= 0.6 * letter_height) & (components[:, 2] >= 0.3 * letter_height)
    ]
    return large


def _is_confident(word: Word, language: Language) -> bool:
    return word.confidence >= _UNKNOWN_WORD_CONFIDENCE or (
        word.confidence >= _HIGH_CONFIDENCE and get_dictionary_decoder(language).is_known(word.text)
    )


def _group_uncertain_words(words: list[Word], language: Language) -> Iterator[list[Word]]:
    """Yield each acceptable word as its own group, and adjacent uncertain words as one group."""
    run: list[Word] = []
    for word in words:
        is_adjacent = run and word.top == run[-1].top and 0 <= word.left - run[-1].right < 2 * word.height
        if run and (not is_adjacent or _is_acceptable(word, language) or _is_acceptable(run[-1], language)):
            yield run
            run = []
        run.append(word)
    if run:
        yield run


def _reread_run(run: list[Word], image: PixelArray, language: Language) -> list[Word]:
    box = merge_words(run)
    margin = box.height * 0.06
    left, top = max(0, int(box.left - 0.12 * box.height)), max(0, round(box.top - margin))
    crop = image[top : round(box.bottom + margin), left : int(box.right + 0.12 * box.height) + 1]
    if not crop.size:
        return run
    padding = int(len(crop) * 0.15)
    second_pass = rapidocr_engine.load_recognizer(language).recognize_line(
        np.pad(crop, ((0, 0), (padding, padding)), constant_values=255), width_scale=0.8
    )
    return _merge_passes(run, [word.translate(left - padding, top) for word in second_pass], language)


def _reread_lines(words: list[Word], image: PixelArray, letter_height: float, language: Language) -> list[Word]:
    result: list[Word] = []
    for region in rapidocr_engine.detect_regions(image, letter_height):
        box = region.box
        first_pass = sorted((word for word in words if box.contains_center(word)), key=lambda word: word.left)
        words = [word for word in words if not box.contains_center(word)]
        spans_region = first_pass and first_pass[-1].right - first_pass[0].left > region.width - 1.2 * region.height
        if (
            spans_region
            and _sum_widths([word for word in first_pass if not _is_confident(word, language)])
            <= _LINE_UNCERTAIN_RATIO * region.width
        ):
            result += _reread_words(first_pass, image, language)
        else:
            result += _merge_passes(first_pass, rapidocr_engine.recognize_region(image, region, language), language)
    return result + [word for word in words if _is_confident(word, language) and len(word.text) > 2]


def _merge_passes(first_pass: list[Word], second_pass: list[Word], language: Language) -> list[Word]:
    """Merge both passes over a line, comparing the segments between the word boundaries that they share."""
    segments: list[tuple[list[Word], list[Word]]] = []
    right_edge = float("-inf")
    for word, pass_index in sorted(
        [*((item, 0) for item in first_pass), *((item, 1) for item in second_pass)], key=lambda pair: pair[0].left
    ):
        if word.left > right_edge - 0.15 * word.height:
            segments.append(([], []))
        segments[-1][pass_index].append(word)
        right_edge = max(right_edge, word.right)
    return [word for segment in segments for word in _select_best_words(*segment, language)]


def _select_best_words(first_pass: list[Word], second_pass: list[Word], language: Language) -> list[Word]:
    if not (first_pass and second_pass):
        return second_pass or [word for word in first_pass if _is_confident(word, language) and len(word.text) > 1]
    first_hypotheses, second_hypotheses = _combine_hypotheses(first_pass), _combine_hypotheses(second_pass)
    # Smooth both scores: either pass may lack the correct hypothesis, the first more often.
    joint_scores = {
        text: (first_hypotheses.get(text, 0) + 0.01) ** 0.6 * (second_hypotheses.get(text, 0) + 0.003)
        for text in first_hypotheses | second_hypotheses
    }
    total = sum(joint_scores.values())
    text, posterior = get_dictionary_decoder(language).select_hypothesis(
        {text: score / total for text, score in joint_scores.items()}
    )
    confidence = min(posterior, max(first_hypotheses.get(text, 0), second_hypotheses.get(text, 0)) ** 0.3)
    parts = text.split()
    aligned_words = next((words for words in (first_pass, second_pass) if len(words) == len(parts)), None)
    if aligned_words is None:
        return [replace(merge_words(second_pass), text=text, confidence=confidence)]
    return [replace(word, text=part, confidence=confidence) for word, part in zip(aligned_words, parts, strict=True)]


def _combine_hypotheses(words: list[Word]) -> WordHypotheses:
    combined: WordHypotheses = {"": 1.0}
    for word in words:
        hypotheses = word.spellings or {word.text: word.confidence}
        extended = [
            (f"{prefix} {text}".strip(), prefix_probability * probability)
            for prefix, prefix_probability in combined.items()
            for text, probability in hypotheses.items()
        ]
        combined = dict(sorted(extended, key=lambda item: -item[1])[:24])
    return combined
