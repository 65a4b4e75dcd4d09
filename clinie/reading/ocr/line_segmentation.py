"""Text line segmentation of a preprocessed page; much faster than an OCR engine's layout analysis."""

from dataclasses import dataclass

import cv2
import numpy as np

from clinie.reading.ocr.preprocessing import PixelArray, binarize_image, find_connected_components


@dataclass(frozen=True)
class LineImage:
    """A crop, with a margin, of a text line or of a part of it that has no wide gap."""

    image: PixelArray
    left: int
    top: int
    letter_count: int

    @property
    def center_y(self) -> float:
        return self.top + len(self.image) / 2


def remove_ruling_lines(image: PixelArray, letter_height: float) -> PixelArray:
    """Return `image` with underlines and table borders erased."""
    ink_mask = binarize_image(image)
    horizontal_rules: PixelArray = cv2.morphologyEx(
        ink_mask, cv2.MORPH_OPEN, np.ones((1, int(4 * letter_height) | 1), np.uint8)
    )
    for contour in cv2.findContours(horizontal_rules, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, width, height = cv2.boundingRect(contour)
        # The serifs of a blurred word also merge into a line, but then the adjacent rows contain ink.
        adjacent_rows = (
            ink_mask[row, left : left + width] for row in (top - 2, top + height + 1) if 0 <= row < len(ink_mask)
        )
        if width < 14 * letter_height and any(row.mean() > 0.3 * 255 for row in adjacent_rows):
            horizontal_rules[top : top + height, left : left + width] = 0
    vertical_rules: PixelArray = cv2.morphologyEx(
        ink_mask, cv2.MORPH_OPEN, np.ones((int(3.5 * letter_height) | 1, 1), np.uint8)
    )
    rules: PixelArray = horizontal_rules | vertical_rules
    if not rules.any():
        return image
    # Thick regions are headlines or merged bold text, not rules.
    thick_regions: PixelArray = cv2.morphologyEx(
        rules, cv2.MORPH_OPEN, np.ones((int(letter_height / 2) | 1,) * 2, np.uint8)
    )
    erase_mask = cv2.dilate(cv2.subtract(rules, thick_regions), np.ones((3, 3), np.uint8))
    # Preserve the rule pixels that a letter touches from above or crosses horizontally.
    text_mask, kernel_size = cv2.subtract(ink_mask, erase_mask), int(0.25 * letter_height + 2) | 1
    touching_mask = cv2.dilate(text_mask, np.ones((kernel_size, 1), np.uint8), anchor=(0, kernel_size - 1))
    crossing_mask = cv2.morphologyEx(text_mask, cv2.MORPH_CLOSE, np.ones((1, kernel_size + 2), np.uint8))
    for rule_mask, preserved_mask in (horizontal_rules, touching_mask), (vertical_rules, crossing_mask):
        erase_mask = cv2.subtract(erase_mask, cv2.min(preserved_mask, cv2.dilate(rule_mask, np.ones((3, 3), np.uint8))))
    result: PixelArray = cv2.max(image, erase_mask)
    return result


def segment_lines(image: PixelArray, letter_height: float) -> list[LineImage]:
    labels, stats = find_connected_components(binarize_image(image))
    width, height, area = stats[:, 2], stats[:, 3], stats[:, 4]
    is_letter = (
        (height >= max(5, 0.45 * letter_height))
        & (height <= 8 * letter_height)
        & (area >= letter_height)
        & (width < 30 * height)
    )
    groups = [
        part
        for group in _group_components(stats, np.flatnonzero(is_letter))
        for part in _split_merged_lines(stats, group)
    ]
    centers = stats[:, :2] + stats[:, 2:4] / 2
    line_numbers = np.zeros(len(stats), np.int32)
    lines = []
    for group in sorted(groups, key=lambda group: -area[group].sum()):
        if line_numbers[group].all():
            continue
        median_height = float(np.median(height[group]))
        top_left, bottom_right = _compute_bounds(stats[group])
        # Commas, quotes and dots are too small or too far from the line's centre to be in the group.
        is_near = (
            (centers > top_left - median_height * np.array([1, 0.15]))
            & (centers < bottom_right + median_height * np.array([1, 0.3]))
        ).all(axis=1)
        punctuation = np.flatnonzero(
            is_near
            & (line_numbers == 0)
            & (height < 0.85 * median_height)
            & (area > median_height * median_height / 40)
        )
        lines.append((np.union1d(group, punctuation), group, median_height))
        line_numbers[lines[-1][0]] = len(lines)
    line_images = [
        _crop_line(
            image,
            labels,
            stats[members],
            stats[group],
            median_height,
            (line_numbers != 0) & (line_numbers != line_number),
        )
        for line_number, (members, group, median_height) in enumerate(lines, 1)
    ]
    return _sort_in_reading_order(line_images, letter_height)


def _sort_in_reading_order(line_images: list[LineImage], letter_height: float) -> list[LineImage]:
    """Sort by row, then left to right, so that words on either side of a wide space remain adjacent."""
    rows: list[list[LineImage]] = []
    for line_image in sorted(line_images, key=lambda line_image: line_image.center_y):
        if not rows or line_image.center_y - rows[-1][0].center_y > 0.6 * letter_height:
            rows.append([])
        rows[-1].append(line_image)
    return [line_image for row in rows for line_image in sorted(row, key=lambda line_image: line_image.left)]


def _compute_bounds(components: PixelArray) -> tuple[PixelArray, PixelArray]:
    return components[:, :2].min(axis=0), (components[:, :2] + components[:, 2:4]).max(axis=0)


def _group_components(stats: PixelArray, members: PixelArray) -> list[PixelArray]:
    """Group components into lines: dilate each one's middle band horizontally by its height, and merge overlaps."""
    if not len(members):
        return []
    left, top, width, height = stats[members, :4].T
    dilation = (1.1 * np.maximum(height, np.median(height))).astype(int)
    x0, x1 = (left - dilation) // 2, (left + width + dilation) // 2 + 1
    y0, y1 = (top + 0.3 * height).astype(int) // 2, (top + 0.7 * height).astype(int) // 2 + 1
    x0, x1, y0, y1 = x0 - x0.min(), x1 - x0.min(), y0 - y0.min(), y1 - y0.min()
    canvas = np.zeros((y1.max(), x1.max()), np.uint8)
    for top_edge, bottom_edge, left_edge, right_edge in zip(
        y0.tolist(), y1.tolist(), x0.tolist(), x1.tolist(), strict=True
    ):
        canvas[top_edge:bottom_edge, left_edge:right_edge] = 1
    group_labels = cv2.connectedComponents(canvas, connectivity=4)[1][y0, x0]
    order = np.argsort(group_labels, kind="stable")
    return np.split(members[order], np.flatnonzero(np.diff(group_labels[order])) + 1)


def _split_merged_lines(stats: PixelArray, group: PixelArray) -> list[PixelArray]:
    """Regroup without the tall components, such as a descender touching the next line, that may merge two lines."""
    top, height = stats[group, 1], stats[group, 3]
    median_height = np.median(height)
    is_tall = height > 1.75 * median_height
    if (top + height).max() - top.min() < 2.4 * median_height or not is_tall.any():
        return [group]
    return _group_components(stats, group[~is_tall])


def _crop_line(
    image: PixelArray,
    labels: PixelArray,
    components: PixelArray,
    letter_components: PixelArray,
    median_height: float,
    is_other_line: PixelArray,
) -> LineImage:
    (left, _), (right, _) = _compute_bounds(components)
    (_, top), (_, bottom) = _compute_bounds(letter_components)
    margin_x, margin_y = int(0.25 * median_height) + 1, int(0.35 * median_height) + 1
    left, top = max(0, int(left) - margin_x), max(0, int(top) - margin_y)
    window = slice(top, bottom + margin_y), slice(left, right + margin_x)
    other_lines_mask = is_other_line[labels[window]].astype(np.uint8) * 255
    return LineImage(
        cv2.max(image[window], cv2.dilate(other_lines_mask, np.ones((3, 3), np.uint8))),
        left,
        top,
        len(letter_components),
    )
