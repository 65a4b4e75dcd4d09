"""CTC text line recognition with ONNX models. The Tesseract and RapidOCR models differ only in size and alphabet."""

import json
import re
from functools import cache
from itertools import pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from clinie.languages import Language
from clinie.reading.ocr.dictionary_decoder import WordHypotheses, get_dictionary_decoder
from clinie.reading.ocr.preprocessing import PixelArray
from clinie.reading.words import Word

_MAX_INPUT_WIDTH = 6000
_MIN_PROBABILITY = 0.01
_BEAM_WIDTH = 16
_DIGIT_AND_WORD = re.compile(r"\d(?!st|nd|rd|th)[a-z]{2,}\W?$")

_TimeStep = list[tuple[str, float]]
"""The candidate characters at one CTC time step, with their probabilities."""


@cache
def load_onnx_session(model_path: Path) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    # Input width varies per line, so memory kept for reuse would only accumulate.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(model_path, options, providers=["CPUExecutionProvider"])


class LineRecognizer:
    def __init__(self, model_path: Path, language: Language) -> None:
        self._session, self._decoder = load_onnx_session(model_path), get_dictionary_decoder(language)
        _, self._channels, self._height, _ = self._session.get_inputs()[0].shape
        metadata = self._session.get_modelmeta().custom_metadata_map
        classes = (
            json.loads(metadata["classes"]) if "classes" in metadata else ["", *metadata["character"].splitlines(), " "]
        )
        # Exclude RapidOCR's Chinese classes, which it predicts for noise.
        self._latin_indices = np.flatnonzero([name <= "\u27ff" for name in classes])
        self._classes: list[str] = [classes[index] for index in self._latin_indices]

    def recognize_line(self, line_image: PixelArray, width_scale: float = 1.0) -> list[Word]:
        """Return the words in `line_image`. A `width_scale` below 1 is faster, but may lose narrow spaces."""
        height, width = line_image.shape
        ink_columns = np.flatnonzero(line_image.min(axis=0) < 170)
        if not len(ink_columns):
            return []
        size = min(max(round(width * width_scale * self._height / height), 16), _MAX_INPUT_WIDTH), self._height
        scaled = cv2.resize(
            line_image, size, interpolation=cv2.INTER_AREA if height > 2 * size[1] else cv2.INTER_LINEAR
        )
        values = np.repeat(scaled[None, None].astype(np.float32) / 127.5 - 1, self._channels, axis=1)
        probabilities = self._session.run(None, {"x": values})[0][0][:, self._latin_indices]
        steps: list[_TimeStep] = [[] for _ in probabilities]
        candidate_indices = np.nonzero(
            probabilities >= np.minimum(_MIN_PROBABILITY, probabilities.max(axis=1, keepdims=True))
        )
        stride = width / len(steps)
        first_step = (int(ink_columns[0]) - 1) / stride - 0.5
        last_step = (int(ink_columns[-1]) + height / 3) / stride - 0.5
        for step, index, probability in zip(
            *(array.tolist() for array in (*candidate_indices, probabilities[candidate_indices])), strict=True
        ):
            character = self._classes[index]
            # The models predict spurious dashes and quotes in the blank margins of a line.
            is_margin_noise = not (first_step < step < last_step or character.isalnum())
            steps[step].append(("" if is_margin_noise or character == "_" else character, probability))
        best_path = [self._classes[index] for index in probabilities.argmax(axis=1).tolist()]
        space_steps = [-1, *(step for step, character in enumerate(best_path) if character == " "), len(best_path)]
        words = []
        for left_space, right_space in pairwise(space_steps):
            if letter_steps := [step for step in range(left_space + 1, right_space) if best_path[step]]:
                left, right = (letter_steps[0] + 0.5) * stride, (letter_steps[-1] + 0.5) * stride
                text, confidence, hypotheses = self._decode_word(steps[left_space + 1 : right_space])
                words.append(Word(text, left, 0.1 * height, right, 0.9 * height, confidence, hypotheses))
        return _refine_word_bounds([word for word in words if word.text], line_image)

    def _decode_word(self, steps: list[_TimeStep]) -> tuple[str, float, WordHypotheses]:
        """Decode with aggressive pruning, and retry with less pruning if the word is uncertain or unknown."""
        for prune_ratio in 0.05, 0.0005:
            hypotheses = _run_beam_search(steps, prune_ratio)
            text, confidence = self._decoder.select_hypothesis(hypotheses)
            if hypotheses[text] > 0.7 and self._decoder.is_known(text):
                break
        return text, confidence, hypotheses


def _run_beam_search(steps: list[_TimeStep], prune_ratio: float) -> WordHypotheses:
    """Run a CTC beam search, pruning hypotheses below `prune_ratio` times the best probability.

    A character repeated in consecutive steps is collapsed; the blank separates double letters.
    """
    beam = [(("", ""), 1.0)]
    previous_character = None
    for step in steps:
        if len(step) == 1 and step[0][0] == previous_character:
            continue
        previous_character = step[0][0] if len(step) == 1 else None
        extended_beam: dict[tuple[str, str], float] = {}
        for (text, last_character), prefix_probability in beam:
            for character, probability in step:
                key = text if character == last_character else text + character, character
                extended_beam[key] = extended_beam.get(key, 0) + prefix_probability * probability
        threshold = prune_ratio * max(extended_beam.values())
        beam = [item for item in extended_beam.items() if item[1] >= threshold]
        if len(beam) > _BEAM_WIDTH:
            beam = sorted(beam, key=itemgetter(1), reverse=True)[:_BEAM_WIDTH]
    hypotheses: WordHypotheses = {}
    for (text, _), prefix_probability in beam:
        hypotheses[text.strip()] = hypotheses.get(text.strip(), 0) + max(prefix_probability, 1e-30)
    return hypotheses


def _refine_word_bounds(words: list[Word], line_image: PixelArray) -> list[Word]:
    """Refine the model's approximate word boundaries to the widest blank gaps in `line_image`."""
    height, width = line_image.shape
    darkness = 255 - line_image[height // 6 : height - height // 6].min(axis=0).astype(np.float32)
    smoothed = cv2.blur(darkness[None], (max(1, height // 3), 1))[0]
    boundaries = [
        int(previous_word.right) + int(smoothed[int(previous_word.right) : int(next_word.left) + 1].argmin())
        for previous_word, next_word in pairwise(words)
    ]
    for word, (left, right) in zip(words, pairwise([0, *boundaries, width]), strict=False):
        ink_columns = np.flatnonzero(darkness[left:right] > 110)
        word.left, word.right = (
            (left + int(ink_columns[0]), left + int(ink_columns[-1]) + 1) if len(ink_columns) else (left, right)
        )
        # The models miss the space after a single digit, as in "3 mg".
        if _DIGIT_AND_WORD.match(word.text) and np.diff(ink_columns).max(initial=0) > 0.22 * height:
            word.text = f"{word.text[0]} {word.text[1:]}"
            word.spellings = {word.text: word.confidence}
    return words
