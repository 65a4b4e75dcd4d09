"""Make sample_docs/documents/ from the texts in sample_docs/charts/. Needs reportlab.

In a chart, `=== NAME STYLE [FONT]` starts a file and `--- [upside-down|sideways]` a page. `#` starts a heading,
` | ` separates the cells of a row, and `[x]` or `[ ]` is drawn as a box.
"""

import io
import re
import shutil
from pathlib import Path

import numpy as np
import pypdfium2
from PIL import Image, ImageFilter
from reportlab.lib.utils import simpleSplit
from reportlab.pdfgen.canvas import Canvas

SAMPLE_DIRECTORY = Path(__file__).parent.parent / "sample_docs"
NOTICE = "FICTIONAL RECORD, written as a software sample. No real person is described."
FONTS = {
    "serif": ("Times-Roman", "Times-Bold"),
    "sans": ("Helvetica", "Helvetica-Bold"),
    "mono": ("Courier", "Courier-Bold"),
}
ROTATIONS = {"": 0, "upside-down": 180, "sideways": 90}
PAGE_SIZE, MARGIN, FONT_SIZE, LEADING = (612, 792), 66, 11, 15.5


def typeset_pdf(pages: list[str], font: str) -> bytes:
    regular, bold = FONTS[font]
    buffer, width = io.BytesIO(), PAGE_SIZE[0] - 2 * MARGIN
    canvas = Canvas(buffer, PAGE_SIZE, invariant=True)
    for page in pages:
        y = PAGE_SIZE[1] - MARGIN
        for index, paragraph in enumerate(page.split("\n")):
            is_heading = paragraph.startswith("# ")
            canvas.setFont(bold if is_heading else regular, FONT_SIZE + 2 * (index == 0))
            cells = paragraph.removeprefix("# ").split(" | ")
            for row in (
                [cells]
                if len(cells) > 1
                else [[line] for line in simpleSplit(cells[0], regular, FONT_SIZE, width) or [""]]
            ):
                for column, cell in enumerate(row):
                    draw_cell(canvas, MARGIN + column * 1.1 * width / len(row), y, cell)
                y -= LEADING + 3 * row[0].startswith("[")
            if index == 0:
                canvas.line(MARGIN, y + 8, PAGE_SIZE[0] - MARGIN, y + 8)
                y -= LEADING
        canvas.setFont(regular, 9)
        canvas.drawCentredString(PAGE_SIZE[0] / 2, 44, NOTICE)
        canvas.showPage()
    canvas.save()
    return buffer.getvalue()


def draw_cell(canvas: Canvas, x: float, y: float, cell: str) -> None:
    if cell.startswith("["):
        canvas.rect(x, y - 1, 10, 10)
        if cell.startswith("[x]"):
            canvas.lines([(x + 2, y + 4, x + 4.5, y + 1), (x + 4.5, y + 1, x + 12, y + 11.5)])
        x, cell = x + 18, cell[4:]
    canvas.drawString(x, y, cell)


def simulate_scan(page: Image.Image, style: str, rotation: int, rng: np.random.Generator) -> Image.Image:
    max_skew, blur, noise_sigma = {"office": (0.5, 0.4, 1), "worn": (2, 0.8, 6), "fax": (1, 0.6, 14)}[style]
    page = page.rotate(rng.uniform(-max_skew, max_skew), Image.Resampling.BICUBIC, fillcolor=255)
    page = page.filter(ImageFilter.GaussianBlur(blur)).rotate(rotation, expand=True)
    grey = np.asarray(page.resize((1728, 1078)) if style == "fax" else page, float)
    if style == "worn":
        grey = (60 + 0.7 * grey) * np.linspace(1, 0.75, grey.shape[1])
    grey = (grey + rng.normal(0, noise_sigma, grey.shape)).clip(0, 255)
    return Image.fromarray(grey > 165 if style == "fax" else grey.astype(np.uint8))


def write_document(path: Path, style: str, font: str, body: str, rng: np.random.Generator) -> None:
    segments = re.split(r"^--- ?(.*)\n", body, flags=re.MULTILINE)
    pages, rotations = [page.strip() for page in segments[::2]], [ROTATIONS[name] for name in ["", *segments[1::2]]]
    if style == "text":
        path.write_bytes("\f".join(f"{page}\n\n{NOTICE}\n" for page in pages).encode())
    elif style == "typed":
        path.write_bytes(typeset_pdf(pages, font))
    else:
        rendered_pages = [
            page.render(200 / 72, grayscale=True).to_pil() for page in pypdfium2.PdfDocument(typeset_pdf(pages, font))
        ]
        first, *rest = (
            simulate_scan(page, style, rotation, rng) for page, rotation in zip(rendered_pages, rotations, strict=True)
        )
        fax_options = {"compression": "group4", "dpi": (204, 98)}
        pdf_options = {"resolution": 200, "quality": 45, "creationDate": None, "modDate": None}
        first.save(path, save_all=True, append_images=rest, **(fax_options if style == "fax" else pdf_options))


def main() -> None:
    shutil.rmtree(SAMPLE_DIRECTORY / "documents", ignore_errors=True)
    for index, chart in enumerate(sorted((SAMPLE_DIRECTORY / "charts").glob("*.txt"))):
        directory, rng = SAMPLE_DIRECTORY / "documents" / chart.stem, np.random.default_rng(index)
        directory.mkdir(parents=True)
        for section in re.split(r"^=== ", chart.read_text("utf-8"), flags=re.MULTILINE)[1:]:
            heading, _, body = section.partition("\n")
            name, style, *font = heading.split()
            write_document(directory / name, style, "".join(font), body, rng)


if __name__ == "__main__":
    main()
