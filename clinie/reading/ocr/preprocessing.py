"""Page image preprocessing: rescale, normalize to dark text on white, and deskew."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from clinie.reading.words import Word

PixelArray = NDArray[Any]
"""A grayscale image (0 is black) or a mask (0 is false)."""

_WORKING_PIXELS = 1700 * 2200
"""Letter paper at 200 dpi."""
_MAX_WORKING_PIXELS = 16_000_000
_MIN_LETTER_HEIGHT, _TARGET_LETTER_HEIGHT, _MAX_LETTER_HEIGHT = 11, 17, 34


@dataclass(frozen=True)
class PreprocessedPage:
    """A preprocessed page image. It may still be upside down, which only recognition can detect."""

    image: PixelArray
    letter_height: float
    """The typical letter height in pixels; 0 if the page has no ink."""
    angle: float
    """The anticlockwise rotation applied to the source image, in degrees."""

    def rotate(self, quarter_turns: int) -> PreprocessedPage:
        image = np.ascontiguousarray(np.rot90(self.image, quarter_turns))
        return PreprocessedPage(image, self.letter_height, (self.angle + 90 * quarter_turns) % 360)

    def project_word(self, word: Word, source_shape: tuple[int, ...]) -> Word:
        """Map `word` from source image coordinates to this page's coordinates."""
        rotation = cv2.getRotationMatrix2D((0, 0), self.angle, 1)[:, :2]
        size, page_size = np.array(source_shape[::-1]), np.array(self.image.shape[::-1])
        scale = page_size / (np.abs(rotation) @ size)
        corners = np.array([(word.left, word.top), (word.right, word.bottom)]) - size / 2
        projected = corners @ rotation.T * scale + page_size / 2
        return Word(word.text, *projected.min(axis=0).tolist(), *projected.max(axis=0).tolist())


def preprocess_image(source_image: PixelArray) -> PreprocessedPage:
    scale = min(math.sqrt(_WORKING_PIXELS / source_image.size), 2.0)
    image = _normalize_contrast(source_image, scale)
    components = find_letter_components(binarize_image(image))
    if (len(components) < 300 or _estimate_letter_height(components) < _MIN_LETTER_HEIGHT) and (
        dotted_mask := _detect_dotted_lines(image)
    ).any():
        source_image = np.where(
            cv2.resize(dotted_mask, source_image.shape[::-1]) > 0,
            np.uint8(np.median(source_image[::8, ::8])),
            source_image,
        )
        image = _normalize_contrast(source_image, scale)
        components = find_letter_components(binarize_image(image))
    letter_height = _estimate_letter_height(components)
    if len(components) >= 8 and not _MIN_LETTER_HEIGHT <= letter_height <= _MAX_LETTER_HEIGHT:
        factor = min(_TARGET_LETTER_HEIGHT / letter_height, math.sqrt(_MAX_WORKING_PIXELS / image.size), 3 / scale)
        scale *= factor
        image = _normalize_contrast(source_image, scale)
        components = find_letter_components(binarize_image(image))
    angle = _estimate_skew_angle(components)
    if 45 < angle < 135:
        components = components[:, [1, 0, 3, 2]]
    return PreprocessedPage(rotate_image(image, angle), _estimate_letter_height(components), angle)


def resize_image(image: PixelArray, scale_x: float, scale_y: float) -> PixelArray:
    size = max(1, round(image.shape[1] * scale_x)), max(1, round(image.shape[0] * scale_y))
    interpolation = cv2.INTER_CUBIC if min(scale_x, scale_y) > 1.3 else cv2.INTER_LINEAR
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if max(scale_x, scale_y) < 0.6 else interpolation)


def rotate_image(image: PixelArray, angle: float) -> PixelArray:
    """Rotate `image` anticlockwise by `angle` degrees about its centre, expanding the canvas to fit."""
    quarter_turns = round(angle / 90)
    image, angle = np.ascontiguousarray(np.rot90(image, quarter_turns)), angle - 90 * quarter_turns
    if not angle:
        return image
    height, width = image.shape
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), angle, 1)
    size = np.abs(matrix[:, :2]) @ (width, height)
    matrix[:, 2] += (size - (width, height)) / 2
    return cv2.warpAffine(image, matrix, (round(size[0]), round(size[1])), borderValue=(255,))


def binarize_image(image: PixelArray) -> PixelArray:
    return cv2.threshold(image, 165, 255, cv2.THRESH_BINARY_INV)[1]


def erase_words(image: PixelArray, words: list[Word]) -> PixelArray:
    result = image.copy()
    for word in words:
        left, top, right, bottom = (
            max(0, int(edge)) for edge in (word.left - 2, word.top - 2, word.right, word.bottom)
        )
        result[top : bottom + 3, left : right + 3] = 255
    return result


def find_connected_components(ink_mask: PixelArray) -> tuple[PixelArray, PixelArray]:
    """Return each pixel's component label (0 is background), and each label's left, top, width, height and area.

    `cv2.connectedComponentsWithStats` takes four times as long, because it also visits background pixels.
    """
    component_count, labels = cv2.connectedComponents(ink_mask)
    pixel_indices = np.flatnonzero(ink_mask > 0).astype(np.int32)
    pixel_labels: PixelArray = labels.ravel()[pixel_indices]
    stats = np.zeros((5, component_count), np.int32)
    for axis, values in enumerate(reversed(np.divmod(pixel_indices, np.int32(ink_mask.shape[1])))):
        stats[axis, 1:] = max(ink_mask.shape)
        np.minimum.at(stats[axis], pixel_labels, values)
        np.maximum.at(stats[axis + 2], pixel_labels, values + 1)
    stats[2:4] -= stats[:2]
    stats[4] = np.bincount(pixel_labels, minlength=component_count)
    return labels, stats.T


def find_letter_components(ink_mask: PixelArray) -> PixelArray:
    """Return the left, top, width and height of each connected component that is neither noise nor a drawing."""
    stats = find_connected_components(ink_mask)[1]
    longer, shorter = stats[:, 2:4].max(axis=1), stats[:, 2:4].min(axis=1)
    components: PixelArray = stats[
        (stats[:, 4] >= 16) & (shorter >= 3) & (longer >= 6) & (longer < max(ink_mask.shape) / 8), :4
    ]
    return components


def _detect_dotted_lines(image: PixelArray) -> PixelArray:
    """Return a mask of dotted lines, which on a sparse form are mistaken for letters. Closing makes them solid bars."""
    closed_mask: PixelArray = cv2.morphologyEx(binarize_image(image), cv2.MORPH_CLOSE, np.ones((1, 5), np.uint8))
    labels, stats = find_connected_components(closed_mask)
    width, height, area = stats[:, 2:].T
    is_bar = (height < _MIN_LETTER_HEIGHT) & (width > 25 * height) & (area > 0.8 * width * height)
    return cv2.dilate(is_bar[labels].astype(np.uint8) * 255, np.ones((5, 5), np.uint8))


def _estimate_letter_height(components: PixelArray) -> float:
    """Return the height-weighted median component height, so that speckle noise does not dominate."""
    heights = np.sort(components[:, 3])
    return float(heights[np.searchsorted(heights.cumsum(), heights.sum() / 2)]) if len(components) else 0.0


def _normalize_contrast(source_image: PixelArray, scale: float) -> PixelArray:
    """Rescale and denoise `source_image`, divide out the background, and stretch faint ink to black."""
    image = _invert_dark_regions(resize_image(source_image, scale, scale))
    noise = _estimate_noise(source_image if scale > 1 else image)
    if noise > 2:
        image = cv2.GaussianBlur(image, (0, 0), min(0.5 + noise / 40, 1.2) * math.sqrt(max(scale, 1)))
    downscaled = resize_image(cv2.blur(image, (3, 3)), 0.25, 0.25)
    background = cv2.blur(cv2.morphologyEx(downscaled, cv2.MORPH_CLOSE, np.ones((11, 11), np.uint8)), (5, 5))
    flattened = cv2.divide(
        image, cv2.resize(cv2.max(background, np.full_like(background, 40)), image.shape[::-1]), scale=255
    )
    histogram = cv2.calcHist([flattened], [0], None, [256], [0, 256]).ravel()
    shaded_level, white_level = np.searchsorted(histogram.cumsum(), histogram.sum() * np.array([0.3, 0.5])).tolist()
    # The background varies symmetrically about its median; darker values are ink.
    ink_cumulative = histogram[: max(1, white_level - 20 - 2 * (255 - white_level))].cumsum()
    black_level = int(np.searchsorted(ink_cumulative, ink_cumulative[-1] * 0.08)) if ink_cumulative[-1] > 30 else 0
    # Limit the stretch, so that background noise stays lighter than the ink threshold.
    black_level = min(black_level, white_level - min(max(26 * (white_level - shaded_level), 50), 120))
    lookup_table = np.clip((np.arange(256) - black_level) * 255 / (white_level - black_level), 0, 255)
    return cv2.LUT(flattened, lookup_table.astype(np.uint8))


def _estimate_noise(image: PixelArray) -> float:
    """Return the median difference between neighbouring pixels, most of which are background."""
    rows = image[::16].astype(np.int16)
    return float(np.median(np.abs(rows[:, 2:] - rows[:, :-2]))) if rows.shape[1] > 2 else 0.0


def _is_light_on_dark(intensities: PixelArray) -> bool:
    darkest, median, lightest = np.percentile(intensities, (0.2, 50, 99.8))
    return bool(median < 128 and lightest - median >= 2 * (median - darkest))


def _invert_dark_regions(image: PixelArray) -> PixelArray:
    """Invert negatives, dark banners and borders. Shadows are not inverted, because their text is darker still."""
    downscaled = resize_image(image, 0.5, 0.5)
    dark_mask: PixelArray = cv2.morphologyEx(
        (downscaled < 110).astype(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8)
    )
    for contour in (
        cv2.findContours(dark_mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0] if dark_mask.any() else ()
    ):
        left, top, width, height = cv2.boundingRect(contour)
        if min(width, height) < 12 or max(width, height) < 40:
            continue
        region_mask = np.zeros((height, width), np.uint8)
        cv2.drawContours(region_mask, [contour], 0, (1,), cv2.FILLED, offset=(-left, -top))
        # A table's border may be connected to its dark header: keep only the rows that are mostly dark.
        dark_fractions = (dark_mask[top : top + height, left : left + width] & region_mask).sum(axis=1) / np.maximum(
            region_mask.sum(axis=1), 1
        )
        if dark_fractions.mean() < 0.6:
            rows: PixelArray = cv2.morphologyEx(
                (dark_fractions > 0.35).astype(np.uint8), cv2.MORPH_OPEN, np.ones((11, 1), np.uint8)
            )
            region_mask *= rows.reshape(-1, 1)
        intensities = downscaled[top : top + height, left : left + width][region_mask > 0]
        is_rectangular = cv2.contourArea(contour) > 0.85 * math.prod(cv2.minAreaRect(contour)[1])
        if is_rectangular and intensities.size and _is_light_on_dark(intensities):
            image = image.copy()
            patch = image[2 * top : 2 * (top + height), 2 * left : 2 * (left + width)]
            patch_mask = cv2.resize(region_mask, patch.shape[::-1], interpolation=cv2.INTER_NEAREST) > 0
            patch[patch_mask] = 255 - patch[patch_mask]
    return image


def _estimate_skew_angle(components: PixelArray) -> float:
    """Return the rotation, from -45 to 135 degrees, that maximizes the row projection profile of `components`."""
    if len(components) < 8:
        return 0.0
    components = components[:: len(components) // 3000 + 1]
    x, y = components[:, 0] + components[:, 2] / 2, components[:, 1] + components[:, 3] / 2
    base_angle = 90 if _is_text_vertical(components) else 0
    size = float(np.median(components[:, 2 if base_angle else 3]))

    def find_best_angle(angles: PixelArray, step: float) -> float:
        def score_projection(angle: float) -> float:
            rows = (y * math.cos(math.radians(angle)) - x * math.sin(math.radians(angle))) / step
            counts = np.convolve(np.bincount((rows - rows.min()).astype(int)), (1, 2, 1))
            # A small penalty on rotation breaks ties when there is little text.
            return float(counts @ counts) * (1 - abs(angle - base_angle) / 400)

        return float(max(angles, key=score_projection))

    coarse_angle = find_best_angle(base_angle + np.arange(-40, 40.1, 0.5), size / 2)
    angle = round(find_best_angle(coarse_angle + np.arange(-0.8, 0.81, 0.05), size / 6), 2)
    return angle if abs(angle - base_angle) >= 0.15 else float(base_angle)


def _is_text_vertical(components: PixelArray) -> bool:
    """Return whether text runs vertically, given that a letter's nearest neighbour is usually in the same line."""
    starts, ends = components[:, :2].T.copy(), (components[:, :2] + components[:, 2:]).T.copy()
    sample = slice(None, None, len(components) // 150 + 1)
    gap_x, gap_y = (
        np.maximum(start - end[sample, None], start[sample, None] - end)
        for start, end in zip(starts, ends, strict=True)
    )
    distance = np.maximum(gap_x, gap_y)
    nearest = np.arange(len(distance)), np.where(distance < 0, 10**6, distance).argmin(axis=1)
    return bool((gap_y[nearest] > gap_x[nearest]).mean() > 0.6)
