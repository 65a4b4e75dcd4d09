"""Property-based tests of cleaning."""

import random
import re

import pytest
from cleaning_helpers import clean_text
from hypothesis import given
from hypothesis import strategies as st

from clinie.cleaning.edit_lookup import map_span_to_raw
from clinie.cleaning.placeholders import apply_edits
from clinie.cleaning.reidentification import revert_edits
from clinie.cleaning.spelling.ocr_confusions import simulate_ocr_errors
from clinie.storage.cleaning_store import SPELLING_EDIT_KIND
from clinie.text.words import PLACEHOLDER_PATTERN

WORDS = """Dr. Mr. van der de St. Patient: MRN: # Smith SMITH Rose rose Zoë O'Neil Jan May 3 03/04/2021 1/2 5mg 94 years
    4471902 (613) 555-0142 a@example.org www. [NAME-1] Hospital Street Utrecht Toronto Prof. J. not can't patieut
    medicatiou chestpain halluci nations sertra1ine ß İ ﬁ e\u0301 \u00ad \ue000\ue000\ue000 ² ٣"""
SEPARATORS = " ", " ", " ", "", "\n", "\r\n", "-\n", ", ", ". ", "\t", "'", "-", "/"
texts = st.one_of(
    st.lists(st.tuples(st.sampled_from(WORDS.split()), st.sampled_from(SEPARATORS)).map("".join), max_size=40).map(
        "".join
    ),
    st.text(max_size=80),
)
languages = st.sampled_from(["en", "nl"])


@given(texts, languages)
def test_edits_round_trip_between_raw_and_clean_text(text, language):
    clean, edits = clean_text(text, language)
    assert all(text.startswith(edit.before, edit.start) for edit in edits)
    assert apply_edits(text, edits) == clean
    assert revert_edits(clean, edits) == text


@given(texts, languages)
def test_placeholder_maps_to_one_value_and_is_absent_from_input(text, language):
    values = {}
    for edit in clean_text(text, language).edits:
        if edit.kind != SPELLING_EDIT_KIND:
            assert PLACEHOLDER_PATTERN.fullmatch(edit.after)
            assert edit.after not in text
            assert values.setdefault(edit.after, edit.before.casefold().split()) == edit.before.casefold().split()


@given(texts, st.data())
def test_clean_offsets_map_to_raw_offsets(text, data):
    clean, edits = clean_text(text)
    sources, offset_after_edit = [], 0
    for edit in edits:
        sources += [(offset, offset + 1) for offset in range(offset_after_edit, edit.start)]
        offset_after_edit = edit.start + len(edit.before)
        sources += [(edit.start, offset_after_edit)] * len(edit.after)
    sources += [(offset, offset + 1) for offset in range(offset_after_edit, len(text))]
    if clean:
        first = data.draw(st.integers(0, len(clean) - 1))
        last = data.draw(st.integers(first, len(clean) - 1))
        assert map_span_to_raw(edits, first, last + 1) == (sources[first][0], sources[last][1])


@given(texts, languages)
def test_masking_is_independent_of_spelling_mode(text, language):
    masks = [edit for edit in clean_text(text, language).edits if edit.kind != SPELLING_EDIT_KIND]
    assert masks == clean_text(text, language, spelling="off").edits


syllables = st.sampled_from(["ska", "vro", "blen", "tur", "mik", "zho", "dral", "pex", "gni", "wab"])
names = st.lists(syllables, min_size=3, max_size=4).map("".join)


@given(names, names, st.sampled_from([str.lower, str.upper, str.title]), st.integers(0, 1000))
def test_header_name_is_masked_despite_case_and_ocr_errors(first, last, convert_case, seed):
    mention = simulate_ocr_errors(convert_case(last), 1, random.Random(seed))
    clean = clean_text(f"Patient: {last.title()}, {first.title()}\nThe nurse found {mention} asleep.").text
    assert re.fullmatch(r"Patient: \[NAME-1]\nThe nurse found \[NAME-2] asleep\.", clean)


@given(
    st.decimals("0.25", "999", places=2) | st.integers(1, 5000), st.sampled_from(["mg", " mg", "mcg", " ml", " units"])
)
def test_dose_is_preserved(amount, unit):
    assert (
        clean_text(f"The patieut takes {amount}{unit} of this medicatiou.").text
        == f"The patient takes {amount}{unit} of this medication."
    )


@pytest.mark.parametrize("fragment", ["a", "1", "1-", "12/", "A. ", "van ", "a@", "www.", "May 5 ", "ab-\n", "Smith, "])
def test_long_repetitive_line_round_trips(fragment):
    text = fragment * (20_000 // len(fragment))
    assert revert_edits(*clean_text(text)) == text
