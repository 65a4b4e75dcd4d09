from hypothesis import given
from hypothesis import strategies as st

from clinie.annotators.assertion import classify_assertion
from clinie.annotators.assertion_status import AssertionStatus
from clinie.annotators.clause import EntityTraits
from clinie.annotators.cues import load_cues
from clinie.annotators.sentencizer import MAX_SENTENCE_LENGTH, Sentencizer
from clinie.common.errors import InputError
from clinie.search.query_parser import parse_queries
from clinie.text.stemming import get_stemmer
from clinie.text.tokenizer import SentenceTokens

FRAGMENTS = [
    *("no", "not", "denies", "if", "mother", "her", "the", "or", "and", "but", "was", "allergic", "to", "stopped"),
    *("tremor", "lithium", "geen", "niet", "Family history:", "yes", "5", "mg", "[x]", "[ ]", "[NAME-1]", "Dr."),
    *",.;:?()-/\n\t",
    "\n\n",
]
chart_text = st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=25).map(" ".join)
languages = st.sampled_from(["en", "nl"])


@given(chart_text | st.text(max_size=200), languages)
def test_sentences_cover_each_non_whitespace_character_once(text, language):
    sentences = list(Sentencizer(load_cues(language)).split(text))
    assert "".join("".join(text[s.start : s.end] for s in sentences).split()) == "".join(text.split())


def test_unterminated_line_is_split_at_max_length():
    sentences = list(Sentencizer(load_cues("en")).split("no tremor and " * 20_000))
    assert max(sentence.end - sentence.start for sentence in sentences) <= MAX_SENTENCE_LENGTH


@given(chart_text, languages, st.booleans())
def test_every_word_gets_status_and_cue_from_its_sentence(text, language, is_drug):
    tokens = SentenceTokens(text, get_stemmer(language))
    for index in (index for index, word in enumerate(tokens.words) if word[0].isalpha()):
        assertion = classify_assertion(
            tokens, index, index + 1, EntityTraits(is_drug, is_drug), None, load_cues(language), "lithium".__eq__
        )
        assert assertion.cue in text or assertion.cue == "a blank"
        assert assertion.cue or assertion.status is AssertionStatus.PRESENT


@given(st.lists(st.sampled_from(["AND", "OR", "NOT", "a b", "x AND y", " "]) | st.text(max_size=9), max_size=5))
def test_query_arguments_parse_to_nonempty_terms_or_raise_input_error(arguments):
    try:
        questions = parse_queries(arguments)
    except InputError:
        return
    assert all(question.terms and all(map(str.strip, question.terms)) for question in questions)
