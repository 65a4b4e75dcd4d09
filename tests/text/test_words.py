"""Every consumer of tokens agrees with the definitions in `clinie.text.words`."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinie.cleaning.word_lists import normalize_word, normalize_words
from clinie.outcomes.notes import WordIdMap
from clinie.text.stemming import get_stemmer
from clinie.text.tokenizer import SentenceTokens, split_words_and_placeholders
from clinie.text.words import LEXEME_PATTERN, MARK_ANCHOR_PATTERN, RUN_PATTERN, split_words

FRAGMENTS = "Zocor", "20", "mg", "t2dm", "can", "n't", "'s", "’", "ë", "5", "_", " ", "-", ".", "\n", "/", "µ"
TEXTS = st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join)


def extract_runs(tokens):
    return [run for token in tokens for run in RUN_PATTERN.findall(token)]


@pytest.mark.parametrize(
    ("text", "expected_words", "expected_lexemes"),
    [
        ("Zocor20mg", ["Zocor", "20", "mg"], ["Zocor20mg"]),
        ("t2dm risperid0ne", ["t2dm", "risperid0ne"], ["t2dm", "risperid0ne"]),
        ("patient's can't", ["patient's", "can't"], ["patient", "s", "can't"]),
        ("4471902A", ["4471902", "A"], ["4471902A"]),
    ],
)
def test_words_and_lexemes(text, expected_words, expected_lexemes):
    assert (split_words(text), LEXEME_PATTERN.findall(text)) == (expected_words, expected_lexemes)


@given(TEXTS)
def test_words_subdivide_runs_and_coarser_units_join_them(text):
    runs = RUN_PATTERN.findall(text)
    assert extract_runs(LEXEME_PATTERN.findall(text)) == extract_runs(MARK_ANCHOR_PATTERN.findall(text)) == runs
    word_parts = iter(extract_runs(split_words(text)))
    for run in runs:
        joined = next(word_parts)
        while len(joined) < len(run):
            joined += next(word_parts)
        assert joined == run
    assert not list(word_parts)


@given(TEXTS, TEXTS)
def test_index_annotators_and_published_methods_see_the_same_words(before, after):
    text, expected_words = f"{before} [NAME-1] {after}", split_words(f"{before} {after}")
    assert split_words(text) == expected_words
    for tokens in SentenceTokens(text, get_stemmer("en")).originals, split_words_and_placeholders(text):
        assert "[NAME-1]" in tokens
        assert [token for token in tokens if token[0].isalnum()] == expected_words


def test_outcome_models_see_the_words_of_the_index():
    vocabulary = ["cannot", "dm", "name", "zocor"]
    word_ids = WordIdMap(vocabulary).encode_text("[NAME-1] can't take Zocor20mg for t2dm")
    assert [vocabulary[word_id] for word_id in word_ids] == ["cannot", "zocor"]


@given(TEXTS | st.text(st.characters(codec="ascii")))
def test_normalize_words_equals_normalized_lexemes(text):
    assert normalize_words(text) == list(map(normalize_word, LEXEME_PATTERN.findall(text)))
