"""Reader for TIFF, PNG, JPEG and other image formats."""

import warnings
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from clinie.reading.formats import MAX_PIXELS
from clinie.reading.ocr.preprocessing import PixelArray, resize_image
from clinie.reading.options import ReadingOptions, UnreadableDocumentError
from clinie.storage.extracted_page import ExtractedPage

_FORMATS = "TIFF", "PNG", "JPEG", "BMP", "GIF", "WEBP", "JPEG2000"
_DOWNSCALE_THRESHOLD_PIXELS = 24_000_000
_MAX_COLOR_PIXELS = 50_000_000
_FAX_WIDTHS = 1728, 2048, 2432
_TOO_LARGE_REASON = f"it has over {MAX_PIXELS // 10**6} million pixels; scan it at 300 dpi"

Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("ignore", module="PIL")


class ImageReader:
    def __init__(self, file: Path | BinaryIO, options: ReadingOptions) -> None:
        self._options = options
        try:
            self._image = Image.open(file, formats=_FORMATS)
        except Image.DecompressionBombError:
            raise UnreadableDocumentError(_TOO_LARGE_REASON) from None
        except UnidentifiedImageError:
            raise UnreadableDocumentError(
                "the picture is damaged or in an unsupported format; save it as PNG"
            ) from None

    def __len__(self) -> int:
        # A camera's JPEG may hold previews as further frames.
        return 1 if self._image.format == "MPO" else getattr(self._image, "n_frames", 1)

    def read_page(self, page_index: int) -> ExtractedPage:
        from clinie.reading.ocr.page_recognition import recognize_image

        return recognize_image(self.render_page(page_index), self._options).to_extracted_page()

    def render_page(self, page_index: int) -> PixelArray:
        image = self._image
        image.seek(page_index)
        if image.width * image.height > MAX_PIXELS:
            raise UnreadableDocumentError(_TOO_LARGE_REASON)
        # Only a JPEG can be decoded at a reduced size, and colour takes four bytes per pixel.
        if (
            image.width * image.height > _MAX_COLOR_PIXELS
            and image.mode not in ("1", "L")
            and image.format not in ("JPEG", "MPO")
        ):
            raise UnreadableDocumentError(
                f"it has over {_MAX_COLOR_PIXELS // 10**6} million colour pixels; scan it at 300 dpi"
            )
        aspect_ratio = _get_pixel_aspect_ratio(image)
        downscale_factor = int((image.width * image.height / _DOWNSCALE_THRESHOLD_PIXELS) ** 0.5) + 1
        image.draft("L", (image.width // downscale_factor, image.height // downscale_factor))
        try:
            if image.getexif().get(ExifTags.Base.Orientation, 1) >= 5:
                aspect_ratio = 1 / aspect_ratio
            image.load()
        except OSError, SyntaxError, ValueError:
            raise UnreadableDocumentError("the picture is cut short or damaged; copy or scan it again") from None
        ImageOps.exif_transpose(image, in_place=True)
        grayscale = _convert_to_grayscale(image)
        if grayscale.size > _DOWNSCALE_THRESHOLD_PIXELS:
            grayscale = resize_image(grayscale, 1 / downscale_factor, 1 / downscale_factor)
        return (
            grayscale if aspect_ratio == 1 else resize_image(grayscale, max(1, 1 / aspect_ratio), max(1, aspect_ratio))
        )

    def close(self) -> None:
        self._image.close()


def _get_pixel_aspect_ratio(image: Image.Image) -> float:
    """Return pixel height / pixel width. A fax without resolution tags is recognized by its width."""
    dpi_x, dpi_y = map(float, image.info.get("dpi") or image.info.get("resolution") or (1, 1))
    if dpi_x > 0 and dpi_y > 0 and 1.03 < max(dpi_x / dpi_y, dpi_y / dpi_x) < 4.5:
        return dpi_x / dpi_y
    return 2.0 if image.width in _FAX_WIDTHS and image.mode == "1" and 0.55 < image.height / image.width < 0.7 else 1.0


def _convert_to_grayscale(image: Image.Image) -> PixelArray:
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image, np.float32)
        return (values * (255 / max(float(values.max()), 1e-6))).clip(0).astype(np.uint8)
    if image.has_transparency_data:
        background = Image.new("L", image.size, 255)
        foreground = image if image.mode in ("RGBA", "LA") else image.convert("RGBA")
        background.paste(foreground.convert("L"), mask=foreground.getchannel("A"))
        return np.asarray(background)
    return np.asarray(image if image.mode == "L" else image.convert("L"))
