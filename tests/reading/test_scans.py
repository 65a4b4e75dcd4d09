"""OCR of page images from scanners, faxes and cameras."""

import shutil

import numpy as np
import pytest
from document_factory import NOTE, compute_word_recall, draw_text, encode_image, render_page, split_words
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from clinie.reading.engine_checks import check_engines
from clinie.reading.ocr.glyph_correction import correct_punctuation
from clinie.reading.ocr.page_recognition import recognize_page
from clinie.reading.ocr.preprocessing import preprocess_image
from clinie.reading.options import ReadingOptions
from clinie.reading.settings import ReadingSettings


def degrade_image(page):
    grey = np.asarray(page.filter(ImageFilter.GaussianBlur(0.9)), float)
    shaded = (70 + 0.7 * grey) * np.linspace(1, 0.6, page.width)
    return Image.fromarray((shaded + np.random.default_rng(0).normal(0, 14, grey.shape)).clip(0, 255).astype(np.uint8))


def make_rotation(angle):
    return lambda page: page.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor=255)


DISTORTIONS = {
    "clean": lambda page: page,
    "shaded and grainy": degrade_image,
    "skewed": make_rotation(7),
    "far askew": make_rotation(-30),
    "on a dark lid": lambda page: ImageOps.expand(page.rotate(2, expand=True, fillcolor=15), 90, 15),
    "sideways": make_rotation(90),
    "upside down and skewed": make_rotation(178),
    "sideways the other way": make_rotation(270),
    "white on black": ImageOps.invert,
    "75 dpi": lambda page: render_page(dpi=75),
    "600 dpi": lambda page: render_page(dpi=600),
    "transparent paper": lambda page: Image.merge("LA", (Image.new("L", page.size), ImageOps.invert(page))),
    "16 bits": lambda page: Image.fromarray(np.asarray(page).astype(np.uint16) * 257),
}


@pytest.mark.parametrize("distortion", DISTORTIONS)
def test_distorted_scan_is_read_in_order(page_reader, distortion):
    [page] = page_reader("scan.png", encode_image(DISTORTIONS[distortion](render_page()), compress_level=1))
    assert (page.kind, split_words(page.text)) == ("scanned", split_words(NOTE))
    assert page.text.count("\n") == NOTE.count("\n")


@pytest.mark.parametrize(("font", "size"), [("Times-Roman", 7), ("Times-Italic", 12), ("Courier-Bold", 14)])
def test_fonts_and_sizes_are_recognized(page_reader, font, size):
    [page] = page_reader(
        "scan.png", encode_image(render_page(lambda canvas: draw_text(canvas, NOTE, font=font, size=size), 300))
    )
    assert split_words(page.text) == split_words(NOTE)


@pytest.mark.parametrize("tags", [{"dpi": (204, 98)}, {}])
def test_multipage_fax_with_non_square_pixels(page_reader, tags):
    texts = NOTE, "Please send the discharge summary to the ward.\nThank you for seeing this patient."
    first, second = (
        render_page(text).resize((1728, 1078)).point(lambda v: 255 * (v > 160)).convert("1") for text in texts
    )
    pages = page_reader(
        "fax.tif", encode_image(first, "TIFF", save_all=True, append_images=[second], compression="group4", **tags)
    )
    assert [compute_word_recall(page.text, text) > 0.95 for page, text in zip(pages, texts, strict=True)] == [
        True,
        True,
    ]


@pytest.mark.parametrize(("font", "separator"), [("Helvetica", ";"), ("Times-Roman", ";"), ("Courier", ",")])
def test_glyph_shape_distinguishes_periods_from_commas(font, separator):
    text = f"Denies nausea. Reports tremor, Parkinsonism{separator} also Plan: Stop it now"
    prepared_page = preprocess_image(np.asarray(render_page(lambda canvas: draw_text(canvas, text, font=font))))
    misread = recognize_page(prepared_page, ReadingOptions()).words
    for word in misread:
        word.text = word.text.replace(".", ",").replace(":", ";")
    correct_punctuation(misread, prepared_page.image)
    assert " ".join(word.text for word in misread) == text


def test_photo_with_mirrored_exif_orientation(page_reader):
    tags = Image.Exif()
    tags[0x0112] = 5
    [page] = page_reader(
        "photo.jpg", encode_image(render_page().transpose(Image.Transpose.TRANSPOSE), "JPEG", exif=tags)
    )
    assert split_words(page.text) == split_words(NOTE)


def test_word_boxes_match_word_positions(page_reader):
    [page] = page_reader(
        "scan.png", encode_image(render_page(lambda canvas: draw_text(canvas, "Sedation is marked today", 306, 396)))
    )
    assert [page.text[box.start : box.end] for box in page.boxes.words] == ["Sedation", "is", "marked", "today"]
    first = page.boxes.words[0]
    assert first.left / page.boxes.width == pytest.approx(0.5, abs=0.01)
    assert first.bottom / page.boxes.height == pytest.approx(0.5, abs=0.01)
    assert first.confidence > 80


def test_vertical_stroke_is_capital_i_unless_below_baseline(page_reader):
    text = (
        "Bipolar I disorder was ruled out and bipolar II is likely.\nI counseled her about this.\nWeight 70 | Pulse 82"
    )
    [page] = page_reader("scan.png", encode_image(render_page(text)))
    assert split_words(page.text) == split_words(text)


def test_blurred_serifs_are_not_removed_as_underline(page_reader):
    text = "We recommended metformin for maintenance treatment.\nAbdominal tenderness remains minimal."
    blurred = render_page(lambda canvas: draw_text(canvas, text, font="Times-Bold", size=10)).filter(
        ImageFilter.BoxBlur(1.2)
    )
    assert split_words(page_reader("scan.png", encode_image(blurred))[0].text) == split_words(text)


def test_name_starting_with_capital_i(page_reader):
    text = "Her sister Ilse and her son Ivo visit daily."
    assert page_reader("scan.png", encode_image(render_page(text)))[0].text == text


def test_letters_crossing_ruled_lines_are_preserved(page_reader):
    def draw_ruled_page(canvas):
        draw_text(canvas, NOTE)
        canvas.lines([(72, 698.3 - 16.8 * row, 420, 698.3 - 16.8 * row) for row in range(6)])

    assert split_words(page_reader("scan.png", encode_image(render_page(draw_ruled_page)))[0].text) == split_words(NOTE)


def test_dotted_line_yields_no_words(page_reader):
    def draw_form(canvas):
        draw_text(canvas, "Telephone", font="Helvetica-Bold", size=9)
        canvas.grid([72, 100, 200, 240, 380, 540], [600, 589, 578])
        for x in np.arange(72, 300, 1.5):
            canvas.rect(x, 500, 0.75, 2.2, stroke=0, fill=1)

    assert page_reader("form.png", encode_image(render_page(draw_form)))[0].text == "Telephone"


def test_noisy_prose_page_skips_region_detection(page_reader, monkeypatch):
    monkeypatch.delattr("clinie.reading.ocr.rapidocr_engine.detect_regions")
    page = degrade_image(render_page(lambda canvas: draw_text(canvas, NOTE, font="Times-Roman", size=10)))
    assert compute_word_recall(page_reader("scan.png", encode_image(page))[0].text) > 0.95


def test_dutch_scan_is_recognized(page_reader):
    text = "Patiënte slaapt slecht en is overdag moe.\nZij gebruikt sinds één week geen medicijnen meer."
    assert page_reader("brief.png", encode_image(render_page(text)), language="nl")[0].text == text


def test_configured_tesseract_language_is_used(page_reader):
    pytest.importorskip("tesserocr")
    text = "Patiënte slaapt slecht en is overdag moe."
    assert (
        page_reader("brief.png", encode_image(render_page(text)), settings=ReadingSettings(languages=("nld",)))[0].text
        == text
    )


def test_noisy_empty_page_is_blank(page_reader):
    [page] = page_reader("back.png", encode_image(degrade_image(Image.new("L", (850, 1100), 255))))
    assert (page.kind, page.text) == ("blank", "")


@pytest.mark.parametrize("printed_heading", ["", "Progress note"])
def test_handwriting_is_poor_not_blank(page_reader, printed_heading):
    page, rng = render_page(printed_heading), np.random.default_rng(1)
    time = np.linspace(0, 1, 200)
    for y in range(500, 1200, 110):
        for x in range(200, 1400, 240):
            loops = rng.uniform(25, 45) * time + np.sin(rng.uniform(5, 15) * time)
            xs, ys = x + 190 * time + 14 * np.cos(loops), y + 22 * np.sin(loops) * np.cos(rng.uniform(2, 9) * time)
            ImageDraw.Draw(page).line(list(zip(xs, ys, strict=True)), 0, 3)
    [extracted_page] = page_reader("note.png", encode_image(page))
    assert extracted_page.kind == "poor"
    assert "handwriting" in extracted_page.reason


@pytest.mark.parametrize("engine", ["libtesseract", "rapidocr"])
def test_alternative_engines_read_rotated_scan(page_reader, engine):
    if engine == "libtesseract":
        pytest.importorskip("tesserocr")
    [page] = page_reader(
        "scan.png", encode_image(make_rotation(180)(render_page())), settings=ReadingSettings(engine=engine)
    )
    assert compute_word_recall(page.text) > 0.97


def test_second_pass_improves_word_recall(page_reader):
    scan = encode_image(render_page(lambda canvas: draw_text(canvas, NOTE, font="Times-Italic", size=9), 66))
    [single_pass], [two_pass] = (
        page_reader("scan.png", scan, settings=ReadingSettings(second_reader=enabled)) for enabled in (False, True)
    )
    assert compute_word_recall(two_pass.text) > compute_word_recall(single_pass.text)


def test_bundled_engines_pass_engine_check(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda program: None)
    checks = {check.name: check for check in check_engines()}
    assert [check.is_working for check in checks.values() if check.is_required] == [True] * 3
    assert not checks["system (en)"].is_working
    assert "Install Tesseract" in checks["system (en)"].detail
