"""Checkbox detection in a page image. An unchecked box misread as a letter would turn its label into a finding."""

import numpy as np

from clinie.reading.ocr.preprocessing import PixelArray, binarize_image, find_connected_components
from clinie.reading.words import CHECKED_BOX, UNCHECKED_BOX, Word


def extract_checkboxes(image: PixelArray, letter_height: float) -> tuple[list[Word], PixelArray]:
    """Return the checkboxes, and `image` with them erased."""
    ink_mask = binarize_image(image)
    labels, stats = find_connected_components(ink_mask)
    shorter, longer = stats[:, 2:4].min(axis=1), stats[:, 2:4].max(axis=1)
    is_candidate = (shorter >= max(10, 0.8 * letter_height)) & (longer <= 5 * letter_height) & (longer < 1.9 * shorter)
    boxes, residual_image = [], image
    for label in np.flatnonzero(is_candidate):
        left, top, width, height = stats[label, :4].tolist()
        component_mask = labels[top : top + height, left : left + width] == label
        if not (square := _find_square(component_mask)):
            continue
        x0, y0, x1, y1 = np.add(square, (left, top, left, top)).tolist()
        if y1 - y0 < 0.9 * letter_height:
            continue
        # A letter has a neighbour close by; a box may have its label close, but only if it is larger than a letter.
        gap = round(0.3 * (x1 - x0))
        sides = labels[y0:y1, max(0, x0 - gap) : x0], labels[y0:y1, x1 : x1 + gap]
        neighbor_count = sum(np.count_nonzero(side[len(side) // 2 :]) > 0.3 * gap * 2 for side in sides)
        if neighbor_count > (x1 - x0 > 1.4 * letter_height):
            continue
        inset = round(0.22 * (x1 - x0))
        interior = ink_mask[y0 + inset : y1 - inset, x0 + inset : x1 - inset]
        boxes.append(Word(CHECKED_BOX if interior.mean() > 0.07 * 255 else UNCHECKED_BOX, x0, y0, x1, y1))
        residual_image = residual_image.copy() if residual_image is image else residual_image
        residual_image[max(0, top - 2) : top + height + 2, max(0, left - 2) : left + width + 2] = 255
    return boxes, residual_image


def _find_square(component_mask: PixelArray) -> tuple[int, int, int, int] | None:
    """Return the bounds of a square outline (four thin sides with corners), or None. A tick may protrude."""
    row_sums, column_sums = component_mask.sum(axis=1).tolist(), component_mask.sum(axis=0).tolist()
    side = min(max(row_sums), max(column_sums))
    if side < max(10, 0.5 * max(component_mask.shape)):
        return None
    edge_rows, edge_columns = (
        [index for index, pixel_count in enumerate(counts) if pixel_count >= 0.8 * side]
        for counts in (row_sums, column_sums)
    )
    x0, y0, x1, y1 = edge_columns[0], edge_rows[0], edge_columns[-1] + 1, edge_rows[-1] + 1
    if min(x1 - x0, y1 - y0) < max(10, 0.8 * side, 0.77 * max(x1 - x0, y1 - y0)):
        return None
    if len(edge_rows) / (y1 - y0) + len(edge_columns) / (x1 - x0) >= 0.7:
        return None
    square = component_mask[y0:y1, x0:x1]
    border_width = max(2, len(square) // 8)
    for rotated in (np.rot90(square, quarter_turns) for quarter_turns in range(4)):
        is_straight = (
            rotated[:border_width].any(axis=0).mean() >= 0.95 and rotated[:border_width].mean(axis=1).max() >= 0.8
        )
        # Along the diagonal, a round letter's outline starts further in than a corner's.
        if not (is_straight and np.diagonal(rotated)[: 2 + len(square) // 30].any()):
            return None
    return x0, y0, x1, y1
