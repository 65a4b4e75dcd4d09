"""Columns, tables and checkboxes yield the same text from a typed page and from its scan."""

import textwrap

import pytest
from document_factory import NOTE, build_pdf, draw_text, encode_image, render_page, split_words
from hypothesis import given
from hypothesis import strategies as st

from clinie.reading.layout import compose_text
from clinie.reading.words import Word

HISTORY = """her mother was treated for depression for many years and her father drank heavily until he retired, but no
other relative is known to have seen a psychiatrist or to have been admitted to a hospital for any reason at all"""
ROWS = [
    ["Medication", "Dose", "Status"],
    ["Sertraline", "50 mg", "stopped"],
    ["Lithium", "600 mg", "current"],
    ["Quetiapine", "25 mg", "refused"],
    ["Melatonin", "3 mg", "current"],
]


@pytest.fixture(params=["typed", "scanned"])
def text_extractor(request, page_reader):
    def extract_text(draw_page):
        name, content = (
            ("a.pdf", build_pdf(draw_page))
            if request.param == "typed"
            else ("a.png", encode_image(render_page(draw_page)))
        )
        return page_reader(name, content)[0].text

    return extract_text


def test_columns_are_read_sequentially(text_extractor):
    title = "Summary of the first visit to the outpatient clinic for mood disorders"

    def draw_page(canvas):
        draw_text(canvas, title, y=740, size=14)
        draw_text(canvas, textwrap.fill(HISTORY, 36), x=320)
        draw_text(canvas, textwrap.fill(NOTE, 36))

    assert split_words(text_extractor(draw_page)) == split_words(f"{title} {NOTE} {HISTORY}")


@pytest.mark.parametrize("has_grid", [False, True])
def test_table_row_stays_on_one_line(text_extractor, has_grid):
    def draw_page(canvas):
        for column in range(3):
            draw_text(canvas, "\n".join(row[column] for row in ROWS), x=72 + 150 * column)
        if has_grid:
            canvas.grid([68 + 150 * column for column in range(4)], [712.5 - 16.8 * row for row in range(6)])

    assert [line.split("\t") for line in text_extractor(draw_page).split("\n")] == ROWS


def test_checkbox_states_are_read(text_extractor):
    def draw_page(canvas):
        draw_text(canvas, "Does the Doctor see any of these side effects?", y=730)
        for row, label in enumerate(["Tremor", "Sedation", "Dizziness", "Weight gain"]):
            y = 700 - 22 * row
            canvas.rect(72, y - 1, 10, 10)
            draw_text(canvas, label, 90, y)
            if label == "Sedation":
                canvas.lines([(74, y + 4, 76.5, y + 1), (76.5, y + 1, 84, y + 11)])
            if label == "Weight gain":
                canvas.lines([(72, y - 1, 82, y + 9), (72, y + 9, 82, y - 1)])

    lines = [line for line in text_extractor(draw_page).split("\n") if line]
    assert lines[0] == "Does the Doctor see any of these side effects?"
    assert lines[1:] == ["[ ] Tremor", "[x] Sedation", "[ ] Dizziness", "[x] Weight gain"]


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30), st.integers(0, 90), st.integers(0, 30)), max_size=80))
def test_layout_keeps_each_word_once_with_its_box(geometries):
    input_words = [
        Word(f"w{n} a b", 20 * x, 9 * y, 20 * x + w, 9 * y + h + 1) for n, (x, y, w, h) in enumerate(geometries)
    ]
    text, boxes = compose_text(input_words)
    assert sorted((text[box.start : box.end], box.left) for box in boxes) == sorted(
        (w.text, w.left) for w in input_words
    )
