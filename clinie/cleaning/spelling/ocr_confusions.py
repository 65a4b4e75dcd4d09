"""OCR character confusions, and the candidate originals of a misread word."""

import random
import re
from collections.abc import Iterable

from clinie.text.words import RUN_PATTERN

# Symmetric confusion pairs by cost, which is -log10 of the confusion's probability on a low-quality page.
_CONFUSIONS = {
    0.5: "0-o 1-l 1-i 5-s",
    1.2: "rn-m vv-w",
    1.5: "c-e l-i b-h a-o u-n f-t t-r cl-d 8-b",
    2.2: "e-o c-o a-e t-l t-i i-j v-y u-v h-k g-q in-m f-l f-r 6-b 9-g 2-z 1-t 7-t 0-a 0-e 0-c",
}
_COSTS = {
    pair: cost
    for cost, pairs in _CONFUSIONS.items()
    for one, other in (pair.split("-") for pair in pairs.split())
    for pair in ((one, other), (other, one))
}
# Confusable letters map to one symbol, so a word and all its misread forms have the same skeleton.
_SKELETON_TABLE = str.maketrans("oec0l1jtfr7uvybk685q92", "aaaaiiiiiiinnnhhhhsggz")


def _compute_skeleton(text: str) -> str:
    return text.replace("m", "rn").replace("w", "vv").replace("d", "cl").translate(_SKELETON_TABLE)


def compute_confusion_cost(observed: str, intended: str) -> float | None:
    """Return the cost of the OCR confusions that turn `intended` into `observed`.

    Return None if confusions alone cannot, or if too many are needed.
    """
    observed_index = intended_index = confusion_count = 0
    total = 0.0
    while observed_index < len(observed) and intended_index < len(intended):
        if observed[observed_index] == intended[intended_index]:
            observed_index, intended_index = observed_index + 1, intended_index + 1
            continue
        for observed_width, intended_width in (1, 1), (2, 1), (1, 2):
            if cost := _COSTS.get(
                (
                    observed[observed_index : observed_index + observed_width],
                    intended[intended_index : intended_index + intended_width],
                )
            ):
                # Confusions are correlated: they cluster in degraded regions of a page.
                total += cost * (0.6 if confusion_count else 1)
                observed_index = observed_index + observed_width
                intended_index = intended_index + intended_width
                confusion_count = confusion_count + 1
                break
        else:
            return None
    return (
        total
        if (observed_index, intended_index) == (len(observed), len(intended))
        and confusion_count <= max(1, (len(intended) + 1) // 2.5)
        else None
    )


def simulate_ocr_errors(text: str, rate: float, rng: random.Random) -> str:
    """Return `text` with one probable OCR confusion in about the fraction `rate` of its words."""

    def corrupt_word(match: re.Match[str]) -> str:
        choices = [pair for pair, cost in _COSTS.items() if cost < 2 and pair[0] in match[0]]
        return match[0].replace(*rng.choice(choices), 1) if choices and rng.random() < rate else match[0]

    return RUN_PATTERN.sub(corrupt_word, text)


class OcrConfusionIndex:
    def __init__(self, words: Iterable[str]) -> None:
        word_list = list(words)
        self._words_by_skeleton: dict[str, str] = {}
        for skeleton, word in zip(_compute_skeleton("\n".join(word_list)).split("\n"), word_list, strict=False):
            self._words_by_skeleton[skeleton] = (
                f"{self._words_by_skeleton[skeleton]} {word}" if skeleton in self._words_by_skeleton else word
            )

    def find_candidates(self, observed: str) -> list[tuple[str, float]]:
        """Return the other words that OCR confusions can turn into `observed`, each with its cost."""
        candidates = self._words_by_skeleton.get(_compute_skeleton(observed), "").split()
        return [(word, cost) for word in candidates if (cost := compute_confusion_cost(observed, word))]
