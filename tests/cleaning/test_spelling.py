import pytest
from cleaning_helpers import clean_text

from clinie.cleaning.deid.gazetteer import Gazetteer
from clinie.cleaning.spelling.lexicon import SpellingLexicon
from clinie.cleaning.word_lists import normalize_words
from clinie.common.resources import LEXICON_DIRECTORY
from clinie.terminology.concept_tables import read_concepts

NOISY_PREFIX = "The patieut reports that the medicatiou helps. "


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a naurological exam", "a neurological exam"),
        ("takes risperid0ne and c1ozapine", "takes risperidone and clozapine"),
        ("takes fluoxetiue and arnitriptyline", "takes fluoxetine and amitriptyline"),
        ("Sertra1ine and LITH1UM", "Sertraline and LITHIUM"),
        ("She dcnies palpatations.", "She denies palpitations."),
        ("a coutusion, and some coufusion", "a contusion, and some confusion"),
        ("has chestpain at rest", "has chest pain at rest"),
        ("Deniesswelling today", "Denies swelling today"),
        ("has halluci nations", "has hallucinations"),
        ("takes olan-\nzapine daily", "takes olanzapine daily"),
        ("has hypotbyroidism, not hyperthyroidisrn", "has hypothyroidism, not hyperthyroidism"),
        (NOISY_PREFIX + "There is n0 tremor.", "The patient reports that the medication helps. There is no tremor."),
        (NOISY_PREFIX + "He docsn't drink.", "The patient reports that the medication helps. He doesn't drink."),
    ],
)
def test_misspelling_is_corrected(text, expected):
    assert clean_text(text).text == expected


@pytest.mark.parametrize("prefix", ["", NOISY_PREFIX], ids=["clean page", "noisy page"])
@pytest.mark.parametrize(
    "text",
    [
        "5mg at 5pm, 1ug, 5mgs, 0.5ml and 1O mg",
        "50 mumol, twenty units, twice",
        "I can't, they aren't and she won't",
        "hypotension and hypertension",
        "hypetension",
        "vomited post-ictally",
        "hydroxyzine and hydralazine, clonidine and klonopin",
        "takes hydrolyzine",
        "takes neurotin",
        "myasthenia gravis and thrombolysis",
        "has t1d and arf",
        "asymptomatic and atypical",
        "iNOS, eGFR and hCRH",
        "methylhistamine and fluoroacetate",
        "gnothcrissues",
        "well-\nknown",
        "a" * 300,
    ],
)
def test_valid_or_ambiguous_text_is_unchanged(prefix, text):
    assert clean_text(prefix + text).text.endswith(text)


def test_dutch_is_corrected_and_compounds_are_kept():
    text = "Zij gebruikt haloperid0l tegen de onrnst; slaapdagboekformulier ingevuld."
    assert clean_text(text, "nl").text == text.replace("id0l", "idol").replace("onrnst", "onrust")


def test_misspelled_name_is_masked_not_corrected():
    assert clean_text(NOISY_PREFIX + "Mrs. Carpentcr agrees.").text.endswith("Mrs. [NAME-1] agrees.")


def test_most_frequent_mode_picks_most_frequent_word_within_two_edits():
    assert (
        clean_text("naurological cagdiac gnothcrissues", spelling="most-frequent").text
        == "neurological cardiac gnothcrissues"
    )
    assert clean_text("a trsmr").text == "a trsmr" != clean_text("a trsmr", spelling="most-frequent").text


def test_most_frequent_mode_does_not_choose_between_antonyms():
    assert clean_text("has hypetension", spelling="most-frequent").text == "has hypetension"


def test_masking_runs_with_spelling_off():
    assert (
        clean_text("Dr. Abara saw a naurological sign", spelling="off").text == "Dr. [NAME-1] saw a naurological sign"
    )


def test_label_word_is_kept_and_its_misspelling_corrected():
    text = "Her Kolvanesh ran out; k0lvanesh helped."
    assert "Kolvanesh" not in clean_text(text).text
    assert clean_text(text, label_words=frozenset({"kolvanesh"})).text == "Her Kolvanesh ran out; kolvanesh helped."


def test_label_word_does_not_unmask_common_name():
    assert clean_text("Seen with Wilson today", label_words=frozenset({"wilson"})).text == "Seen with [NAME-1] today"


@pytest.mark.parametrize("language", ["en", "nl"])
def test_lexicon_contains_every_written_concept_word(language):
    """If this fails, run scripts/build_words.py."""
    known_words = {*SpellingLexicon(language).words, *Gazetteer(language).names, *Gazetteer(language).places}
    tables = (LEXICON_DIRECTORY / language / "concepts").glob("*_written.tsv")
    names = (name for table in tables for _, row in read_concepts(table) for name in (row.concept, *row.aliases))
    words = {word for name in names for word in normalize_words(name) if len(word) > 3 and word.isalpha()}
    assert words - known_words == set()
