"""De-identification cases from `cases/`, grouped by identifier type."""

import re
from pathlib import Path

import pytest
from cleaning_helpers import clean_text

from clinie.storage.cleaning_store import SPELLING_EDIT_KIND
from clinie.storage.mask_store import RosterEntry


def load_cases():
    for path in sorted((Path(__file__).parent / "cases").glob("*.txt")):
        for line in path.read_text("utf-8").splitlines():
            if line.startswith("["):
                kind = line.strip("[]")
            elif line and not line.startswith("#"):
                text = line.replace("\\n", "\n").replace("\\t", "\t")
                yield pytest.param(path.stem, text, id=f"{path.stem}: {kind}: {line[:40]}")


def assert_masking(annotated_text, **options):
    text = re.sub("[<>{}]", "", annotated_text)
    masked_offsets = set()
    for edit in clean_text(text, **options).edits:
        if edit.kind != SPELLING_EDIT_KIND:
            masked_offsets.update(range(edit.start, edit.start + len(edit.before)))
    expected, actual, last_marker, offset = "", "", "", 0
    for character in annotated_text:
        if character in "<>{}":
            last_marker = character
            continue
        is_scored = character.isalnum() and last_marker != "{"
        expected += "█" if is_scored and last_marker == "<" else character
        actual += "█" if is_scored and offset in masked_offsets else character
        offset += 1
    assert actual == expected


@pytest.mark.parametrize(("language", "annotated_text"), list(load_cases()))
def test_masking_matches_annotation(language, annotated_text):
    assert_masking(annotated_text, language=language)


def test_record_id_is_masked_regardless_of_separators():
    assert_masking("See <kx 4471> and <KX4471>, not 447.", record_id="KX-4471")


def test_short_record_id_does_not_mask_dose():
    assert_masking("Takes 20 mg, 20 times.", record_id="20")


def test_name_from_file_name_is_masked():
    assert_masking("Then <stone> said that she had passed a kidney stone.", name="stone_maria consult.pdf")


def test_roster_values_are_masked():
    roster = [RosterEntry("NAME", "Winter Bloom"), RosterEntry("ADDRESS", "The Old Mill")]
    assert_masking("<Winter> says that winter is hard at <the old mill>. <B1oom> agreed.", roster=roster)


def test_always_list_masks_common_words():
    assert_masking("She calls him <little bear>. A bear is little.", always_mask=("Little Bear",))


def test_never_list_exempts_only_listed_word():
    assert_masking("Uses the <Kessler> program in <Oshawa>.")
    assert_masking("Uses the Kessler program in <Oshawa>.", never_mask=("kessler",))


@pytest.mark.parametrize(
    ("annotated_text", "roster"),
    [("Mr. <Kessler> came. <Kessler> left.", []), ("<Kessler> left.", [RosterEntry("NAME", "Otto Kessler")])],
)
def test_never_list_does_not_unmask_person_name(annotated_text, roster):
    assert_masking(annotated_text, never_mask=("Kessler",), roster=roster)
