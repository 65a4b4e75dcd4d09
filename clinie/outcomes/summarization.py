"""Extractive summarization with TextRank, to fit a window's sentences into an encoder's input."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from clinie.learning.evaluation.metrics import FloatArray
from clinie.outcomes.windows import ObservationWindow
from clinie.search.index import RECORD_SHIFT, IndexedSentence
from clinie.text.words import PLACEHOLDER_REGEX

_SYMBOLS = re.compile(rf"{PLACEHOLDER_REGEX}|[^\w\s.?,!]|_")
_DAMPING_FACTOR = 0.85
_ITERATIONS = 30


def get_window_sentences(window: ObservationWindow, row: int) -> list[IndexedSentence]:
    """Return the sentences of patient `row` in `window`, sorted by date."""
    page_ids = window.notes.page_ids[window.starts[row] : window.ends[row]].tolist()
    index_by_page = {page: index for index, page in enumerate(page_ids)}
    sentences = (
        candidate
        for candidate in window.notes.corpus.index.iter_sentences(page_ids[0] >> RECORD_SHIFT)
        if candidate.page in index_by_page
    )
    return sorted(sentences, key=lambda sentence: index_by_page[sentence.page])


def strip_symbols(text: str) -> str:
    return " ".join(_SYMBOLS.sub(" ", text).split())


def compute_text_rank(texts: Sequence[str]) -> FloatArray:
    """Run PageRank on tf-idf cosine similarities in linear time, without building the similarity matrix."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectors = TfidfVectorizer(token_pattern=r"\S+|^$").fit_transform(texts)

    def propagate_ranks(ranks: FloatArray) -> FloatArray:
        return np.asarray(vectors @ (vectors.T @ ranks) - ranks)

    ranks: FloatArray = np.ones(len(texts))
    degrees = np.maximum(propagate_ranks(ranks), 1e-9)
    for _ in range(_ITERATIONS):
        ranks = 1 - _DAMPING_FACTOR + _DAMPING_FACTOR * propagate_ranks(np.where(degrees > 1e-6, ranks / degrees, 0))
    return ranks


def summarize_sentences(
    sentences: Sequence[IndexedSentence], token_budget: int, count_tokens: Callable[[str], int]
) -> dict[int, str]:
    """Return the top-ranked distinct sentences that fit in `token_budget`, keyed by id, in input order."""
    last_index_by_text = {strip_symbols(sentence.text): index for index, sentence in enumerate(sentences)}
    texts, selected = list(last_index_by_text), dict[int, str]()
    for index in np.argsort(-compute_text_rank(texts), kind="stable") if texts else ():
        token_count = count_tokens(texts[index])
        if token_count > token_budget and selected:
            break
        selected[last_index_by_text[texts[index]]], token_budget = texts[index], token_budget - token_count
    return {sentences[index].id: selected[index] for index in sorted(selected)}
