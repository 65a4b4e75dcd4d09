"""Build documents for the reading tests. All patients are fictional."""

import io
import re
import zipfile
from collections import Counter

import pypdfium2
from PIL import Image
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

NOTE = """The patient returned to the clinic with her brother today.
She has taken risperidone 2 mg every evening since March.
Her sleep is better, but she feels groggy until noon.
She denies tremor, stiffness and thoughts of suicide.
We discussed lowering the dose if the sedation continues.
I advised her to return in four weeks for blood tests."""


def split_words(text):
    return re.findall(r"[^\W_]+", text.lower())


def compute_word_recall(text, reference=NOTE):
    reference_counts = Counter(split_words(reference))
    return (Counter(split_words(text)) & reference_counts).total() / reference_counts.total()


def draw_text(canvas, text, x=72, y=700, font="Helvetica", size=12, mode=0):
    text_object = canvas.beginText(x, y)
    text_object.setFont(font, size, 1.4 * size)
    text_object.setTextRenderMode(mode)
    text_object.textLines(text)
    canvas.drawText(text_object)


def build_pdf(*pages, **options):
    """Return PDF bytes. Each of `pages` is a string or a function that draws on a canvas."""
    content = io.BytesIO()
    canvas = Canvas(content, (612, 792), invariant=True, **options)
    for page in pages:
        draw_text(canvas, page) if isinstance(page, str) else page(canvas)
        canvas.showPage()
    canvas.save()
    return content.getvalue()


def render_page(page=NOTE, dpi=200):
    return pypdfium2.PdfDocument(build_pdf(page))[0].render(dpi / 72, grayscale=True).to_pil().convert("L")


def draw_image(canvas, image):
    canvas.drawImage(ImageReader(image), 0, 0, 612, 792)


def encode_image(image: Image.Image, image_format="PNG", **options):
    content = io.BytesIO()
    image.save(content, image_format, **options)
    return content.getvalue()


def build_zip(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()
