"""A word and its bounding box on the page."""

from collections.abc import Sequence

import msgspec

CHECKED_BOX, UNCHECKED_BOX = "[x]", "[ ]"


class Word(msgspec.Struct, gc=False):
    text: str
    left: float
    top: float
    right: float
    bottom: float
    confidence: float = 1.0
    spellings: dict[str, float] | None = None
    """The engine's alternative transcriptions, with their probabilities."""

    @property
    def height(self) -> float:
        return self.bottom - self.top

    def translate(self, offset_x: float, offset_y: float) -> Word:
        box = self.left + offset_x, self.top + offset_y, self.right + offset_x, self.bottom + offset_y
        return Word(self.text, *box, self.confidence, self.spellings)

    def contains_center(self, other: Word) -> bool:
        center_x, center_y = (other.left + other.right) / 2, (other.top + other.bottom) / 2
        return self.left <= center_x <= self.right and self.top <= center_y <= self.bottom


def merge_words(words: Sequence[Word]) -> Word:
    """Return one `Word` with the joined text, the union bounding box and the minimum confidence of `words`."""
    return Word(
        " ".join([word.text for word in words]),
        min([word.left for word in words]),
        min([word.top for word in words]),
        max([word.right for word in words]),
        max([word.bottom for word in words]),
        min([word.confidence for word in words]),
    )


def compute_mean_confidence(words: Sequence[Word]) -> float:
    """Return the mean confidence weighted by width, so that long words outweigh noise."""
    width = sum(word.right - word.left for word in words)
    return sum(word.confidence * (word.right - word.left) for word in words) / width if width else 0.0
