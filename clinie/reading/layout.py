"""Layout analysis: orders words into text, column by column, with each table or form row on one line."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from clinie.reading.words import CHECKED_BOX, UNCHECKED_BOX, Word, merge_words
from clinie.storage.extracted_page import WordBox

_MIN_COLUMN_LINES = 4


class _LineSegment(NamedTuple):
    """Adjacent words on one line."""

    box: Word
    words: list[Word]

    @property
    def center_y(self) -> float:
        return (self.box.top + self.box.bottom) / 2


def compose_text(words: Sequence[Word], extra_lines: Sequence[Sequence[Word]] = ()) -> tuple[str, list[WordBox]]:
    """Return the text and each word's offsets and box. A wide gap becomes a tab; `extra_lines` are appended last."""
    lines: list[Sequence[Word]] = []
    if segments := _group_segments(words):
        height = median(segment.box.height for segment in segments)
        for block in _iter_blocks(segments, height):
            lines += [*_iter_lines(block), []]
    parts: list[str] = []
    boxes: list[WordBox] = []
    offset = 0
    for line in [*lines, *extra_lines]:
        previous_word = None
        for word in line:
            if previous_word:
                is_wide_gap = word.left - previous_word.right > 2 * (word.bottom - word.top)
                parts.append("\t" if is_wide_gap and previous_word.text not in (CHECKED_BOX, UNCHECKED_BOX) else " ")
                offset += 1
            end = offset + len(word.text)
            bounds = int(word.left), int(word.top), int(word.right) + 1, int(word.bottom) + 1
            boxes.append(WordBox(offset, end, *bounds, int(100 * word.confidence)))
            parts.append(word.text)
            previous_word, offset = word, end
        parts.append("\n")
        offset += 1
    return "".join(parts).rstrip(), boxes


def _group_segments(words: Sequence[Word]) -> list[_LineSegment]:
    runs: list[list[Word]] = []
    previous_word = None
    for word in words:
        height = word.bottom - word.top
        if (
            previous_word
            and -height < word.left - previous_word.right < 0.9 * height
            and previous_word.top < word.top + height / 2 < previous_word.bottom
        ):
            runs[-1].append(word)
        else:
            runs.append([word])
        previous_word = word
    return [_LineSegment(merge_words(run), run) for run in runs]


def _group_rows(segments: list[_LineSegment]) -> list[list[_LineSegment]]:
    rows: list[list[_LineSegment]] = []
    for segment in sorted(segments, key=lambda segment: segment.center_y):
        if rows:
            longest = max(rows[-1], key=lambda other: len(other.box.text))
            if segment.center_y - longest.center_y < 0.55 * min(segment.box.height, longest.box.height) + 1:
                rows[-1].append(segment)
                continue
        rows.append([segment])
    return [sorted(row, key=lambda segment: segment.box.left) for row in rows]


def _iter_lines(block: list[_LineSegment]) -> Iterator[list[Word]]:
    """Yield the lines of `block`, with an empty line for each paragraph break."""
    rows = _group_rows(block)
    spacings = [below[0].center_y - above[0].center_y for above, below in pairwise(rows)]
    typical_spacing = sorted(spacings)[len(spacings) // 4] if spacings else 0
    for row, spacing in zip(rows, [0, *spacings], strict=True):
        if spacing > 1.55 * typical_spacing:
            yield []
        yield sorted([word for segment in row for word in segment.words], key=lambda word: word.left)


def _iter_blocks(segments: list[_LineSegment], height: float) -> Iterator[list[_LineSegment]]:
    stack = [segments]
    while stack:
        block = stack.pop()
        if best_split := max(
            _iter_column_splits(block, height), key=lambda parts: min(len(parts[1]), len(parts[2])), default=None
        ):
            stack += filter(None, reversed(best_split))
        else:
            yield block


def _iter_column_splits(segments: list[_LineSegment], height: float) -> Iterator[tuple[list[_LineSegment], ...]]:
    """Yield each valid split of `segments` into (above, left column, right column, below)."""
    edge_counts = Counter(int(segment.box.left / height) for segment in segments)
    margin = min(edge_counts)
    sorted_segments = sorted(segments, key=lambda segment: segment.center_y)
    for edge in edge_counts:
        if edge < margin + 4 or edge_counts[edge] + edge_counts[edge + 1] < _MIN_COLUMN_LINES - 1:
            continue
        gutter = edge * height - 0.1
        crossing_indices = [
            index for index, segment in enumerate(sorted_segments) if segment.box.left < gutter < segment.box.right
        ]
        for above, below in pairwise([-1, *crossing_indices, len(sorted_segments)]):
            between = sorted_segments[above + 1 : below]
            left = [segment for segment in between if segment.box.left < gutter]
            right = [segment for segment in between if segment.box.left >= gutter]
            if min(len(left), len(right)) >= _MIN_COLUMN_LINES and _are_columns(left, right, height):
                yield sorted_segments[: above + 1], left, right, sorted_segments[below:]


def _are_columns(left: list[_LineSegment], right: list[_LineSegment], height: float) -> bool:
    """Return whether both sides are text columns. Table cells may be prose too, but align with adjacent cells."""
    # Only the cells adjacent to the gutter are examined, because there may be a third column.
    sides = (
        [_merge_first_cell(row[::-1], height) for row in _group_rows(left)],
        [_merge_first_cell(row, height) for row in _group_rows(right)],
    )
    if min(map(len, sides)) < _MIN_COLUMN_LINES:
        return False
    prose_flags = [_is_prose(side) for side in sides]
    if all(prose_flags) or not any(prose_flags):
        return all(prose_flags)
    prose, other = sides if prose_flags[0] else sides[::-1]
    aligned_lines = [
        next((line for line in prose if abs(line.bottom - cell.bottom) < height / 3), None) for cell in other
    ]
    return sum(line is not None and not line.text[0].islower() for line in aligned_lines) < 0.5 * len(other)


def _merge_first_cell(row: list[_LineSegment], height: float) -> Word:
    cell = [row[0].box]
    for segment in row[1:]:
        if max(segment.box.left - cell[-1].right, cell[-1].left - segment.box.right) > 1.5 * height:
            break
        cell.append(segment.box)
    return merge_words(sorted(cell, key=lambda box: box.left))


def _is_prose(lines: list[Word]) -> bool:
    """Return whether multi-word `lines` fill the width and sentences continue across them."""
    widths = sorted(line.right - line.left for line in lines)
    full_width_flags = [
        line.right - line.left > 0.7 * widths[len(widths) * 9 // 10] and " " in line.text for line in lines
    ]
    continuation_count = sum(
        previous_is_full and line.text[0].islower()
        for previous_is_full, line in zip(full_width_flags, lines[1:], strict=False)
    )
    return median(line.text.count(" ") for line in lines) >= 2 and continuation_count >= 0.25 * len(lines)
