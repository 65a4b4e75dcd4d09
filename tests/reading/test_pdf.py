"""PDF reading uses a reliable text layer, falls back to OCR elsewhere, and emits no text twice."""

import io
from contextlib import closing

import cv2
import numpy as np
import pypdfium2
import pytest
from document_factory import NOTE, build_pdf, draw_image, draw_text, encode_image, render_page, split_words
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont

from clinie.reading.formats import open_document
from clinie.reading.options import ReadingOptions, UnreadableDocumentError

STAMP = "Received by medical records, page 1 of 1"


def test_typed_scanned_and_blank_pages_in_one_file(page_reader):
    pages = page_reader("mixed.pdf", build_pdf(NOTE, lambda canvas: draw_image(canvas, render_page()), ""))
    assert [page.kind for page in pages] == ["typed", "scanned", "blank"]
    assert pages[0].text == NOTE
    assert split_words(pages[1].text) == split_words(NOTE)


@pytest.mark.parametrize(("mode", "rotation"), [("L", 0), ("RGB", 90), ("CMYK", 270)])
def test_single_jpeg_page_matches_rendered_page(tmp_path, mode, rotation):
    document = pypdfium2.PdfDocument(encode_image(render_page().convert(mode), "PDF", resolution=200))
    document[0].set_rotation(rotation)
    document.save(tmp_path / "scan.pdf")
    with closing(open_document(tmp_path / "scan.pdf", ReadingOptions())) as pdf_document:
        image = pdf_document.render_page(0)
    assert np.abs(image - np.asarray(render_page().rotate(-rotation, expand=True), int)).mean() < 1


def test_typed_stamp_does_not_suppress_ocr(page_reader):
    [page] = page_reader(
        "fax.pdf", build_pdf(lambda canvas: (draw_image(canvas, render_page()), draw_text(canvas, STAMP, y=770)))
    )
    assert (page.kind, split_words(page.text)) == ("scanned", split_words(f"{STAMP} {NOTE}"))


@pytest.mark.parametrize("layer", [NOTE, NOTE.split("\n")[0], NOTE.translate(str.maketrans("etaoins", "#qzxjk%"))])
def test_scan_with_complete_partial_or_garbled_hidden_layer(page_reader, layer):
    [page] = page_reader(
        "ocred.pdf", build_pdf(lambda canvas: (draw_image(canvas, render_page()), draw_text(canvas, layer, mode=3)))
    )
    assert split_words(page.text) == split_words(NOTE)


@pytest.mark.parametrize("text", [NOTE, "Telephone"])
def test_wrong_character_map_falls_back_to_ocr(page_reader, text):
    pdfmetrics.registerFont(TTFont("Vera", "Vera.ttf"))
    content = build_pdf(lambda canvas: draw_text(canvas, text, font="Vera"), pageCompression=0)
    for code_point in range(ord("a"), ord("z") + 1):
        content = content.replace(
            b"<%02X> <00%02X>" % (code_point, code_point), b"<%02X> <00%02X>" % (code_point, code_point - 64)
        )
    assert "e" not in pypdfium2.PdfDocument(content)[0].get_textpage().get_text_range()
    assert split_words(page_reader("odd.pdf", content)[0].text) == split_words(text)


def test_vector_outline_text_is_recognized(page_reader):
    outlines, _ = cv2.findContours(255 * (np.asarray(render_page(dpi=432)) < 128).astype(np.uint8), cv2.RETR_LIST, 2)

    def draw_page(canvas):
        path = canvas.beginPath()
        for outline in outlines:
            first, *rest = [(x / 6, 792 - y / 6) for x, y in outline[:, 0].tolist()]
            path.moveTo(*first)
            for point in rest:
                path.lineTo(*point)
            path.close()
        canvas.drawPath(path, stroke=0, fill=1)

    assert split_words(page_reader("curves.pdf", build_pdf(draw_page))[0].text) == split_words(NOTE)


def test_form_fields_and_annotations_are_extracted(page_reader):
    def draw_page(canvas):
        draw_text(canvas, "Medication:")
        canvas.acroForm.textfield(value="clozapine 100 mg", x=150, y=695, width=200, height=18)
        for y, label in (660, "Drooling"), (630, "Seizures"):
            canvas.acroForm.checkbox(checked=label == "Drooling", x=72, y=y - 2, size=12)
            draw_text(canvas, label, 90, y)
        canvas.textAnnotation("Ask about constipation", (400, 500, 420, 520))

    lines = [
        " ".join(line.split()) for line in page_reader("form.pdf", build_pdf(draw_page))[0].text.split("\n") if line
    ]
    assert lines == ["Medication: clozapine 100 mg", "[x] Drooling", "[ ] Seizures", "Ask about constipation"]


def test_static_xfa_widget_inherits_field_value(page_reader):
    form = b"""%PDF-1.7
1 0 obj <</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[4 0 R]/XFA[]>>>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Annots[5 0 R]>> endobj
4 0 obj <</FT/Tx/T(drug)/V(Started on lithium)/Kids[5 0 R]>> endobj
5 0 obj <</Type/Annot/Subtype/Widget/Parent 4 0 R/Rect[72 700 272 718]>> endobj
trailer <</Root 1 0 R>>"""
    assert [(page.kind, page.text) for page in page_reader("form.pdf", form)] == [("typed", "Started on lithium")]


@pytest.mark.parametrize("rotation", [90, 180, 270])
def test_rotated_typed_page_is_extracted(page_reader, rotation):
    document, content = pypdfium2.PdfDocument(build_pdf(NOTE)), io.BytesIO()
    document[0].set_rotation(rotation)
    document.save(content)
    assert page_reader("turned.pdf", content.getvalue())[0].text == NOTE


def test_numeric_text_layer_is_kept(page_reader):
    results = "WBC 5.2 4.0-11.0\nHgb 13.9 12.0-16.0\nTSH 2.15 0.40-4.00"
    [page] = page_reader("lab.pdf", build_pdf(results))
    assert (page.kind, page.text) == ("typed", results)


def test_attachments_mark_page_as_poor(page_reader):
    document, content = pypdfium2.PdfDocument(build_pdf(NOTE)), io.BytesIO()
    document.new_attachment("letter.txt").set_data(b"She takes lithium.")
    document.save(content)
    [page] = page_reader("bundle.pdf", content.getvalue())
    assert (page.kind, page.text) == ("poor", NOTE)
    assert "attached" in page.reason


def test_encrypted_pdf_requires_correct_password(page_reader):
    content = build_pdf(NOTE, encrypt="open sesame")
    with pytest.raises(UnreadableDocumentError, match="--ask-password"):
        page_reader("locked.pdf", content, passwords=("wrong",))
    assert page_reader("locked.pdf", content, passwords=("wrong", "open sesame"))[0].text == NOTE
