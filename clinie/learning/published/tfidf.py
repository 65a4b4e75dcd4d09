"""tf-idf over the most frequent n-grams. Each n-gram is one integer, so millions of words take about a second."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from clinie.learning.published.preprocessing import FIRST_WORD_ID, PassageBatch, TokenIds

_BITS_PER_TOKEN = 21
_MIN_RECORDS = 2

PackedNgrams = NDArray[np.int64]


def fit_terms(
    records: PassageBatch, max_length: int, max_terms: int, required_ids: Collection[int]
) -> tuple[PackedNgrams, NDArray[np.float32]]:
    """Return the `max_terms` most frequent n-grams found in several records, plus `required_ids`, and their idf."""
    ngrams = np.concatenate([ngrams for ngrams, _ in _iter_ngrams(records.token_ids, max_length)])
    unique_ngrams, frequency = np.unique(ngrams, return_counts=True)
    unique_ngrams, frequency = unique_ngrams[frequency >= _MIN_RECORDS], frequency[frequency >= _MIN_RECORDS]
    is_shared = _compute_document_frequencies(records, unique_ngrams) >= _MIN_RECORDS
    most_frequent = unique_ngrams[is_shared][np.argsort(-frequency[is_shared], kind="stable")[:max_terms]]
    terms = np.union1d(most_frequent, np.array(sorted(required_ids), np.int64))
    idf = np.log((1 + len(records.lengths)) / (1 + _compute_document_frequencies(records, terms))) + 1
    return terms, idf.astype(np.float32)


def compute_tfidf(batch: PassageBatch, terms: PackedNgrams, idf: NDArray[np.float32]) -> Any:
    """Return an L2-normalized sparse row per text."""
    matrix = _count_terms(batch, terms)
    matrix.data *= idf[matrix.indices]
    norms = np.sqrt(matrix.multiply(matrix).sum(axis=1))
    matrix.data /= np.repeat(norms, np.diff(matrix.indptr))
    return matrix


def decode_ngram(term: int, vocabulary: Sequence[str]) -> str:
    token_ids = (term >> (_BITS_PER_TOKEN * position) & ((1 << _BITS_PER_TOKEN) - 1) for position in (2, 1, 0))
    return " ".join(vocabulary[token_id - FIRST_WORD_ID] for token_id in token_ids if token_id)


def _iter_ngrams(token_ids: TokenIds, max_length: int) -> Iterator[tuple[PackedNgrams, NDArray[np.intp]]]:
    """Yield the in-vocabulary n-grams and their start offsets, for each length up to `max_length`."""
    starts = np.flatnonzero(token_ids >= FIRST_WORD_ID)
    ngrams = token_ids[starts].astype(np.int64)
    yield ngrams, starts
    for length in range(1, max_length):
        # The last token is always END_ID, so this index is in bounds.
        next_ids = token_ids[starts + length]
        can_extend = next_ids >= FIRST_WORD_ID
        ngrams, starts = ngrams[can_extend] << _BITS_PER_TOKEN | next_ids[can_extend], starts[can_extend]
        yield ngrams, starts


def _count_terms(batch: PassageBatch, terms: PackedNgrams) -> Any:
    shape, row_by_token = (len(batch.lengths), max(len(terms), 1)), batch.row_by_token
    matrix = sparse.csr_array(shape, dtype=np.float32)
    for ngrams, starts in (
        _iter_ngrams(batch.token_ids, -(-int(terms[-1]).bit_length() // _BITS_PER_TOKEN)) if len(terms) else ()
    ):
        columns = np.minimum(np.searchsorted(terms, ngrams), len(terms) - 1).astype(np.int32)
        is_term = terms[columns] == ngrams
        ones = np.ones(is_term.sum(), np.float32)
        matrix += sparse.csr_array((ones, (row_by_token[starts[is_term]], columns[is_term])), shape)
    return matrix


def _compute_document_frequencies(records: PassageBatch, terms: PackedNgrams) -> NDArray[np.intp]:
    return np.bincount(_count_terms(records, terms).indices, minlength=len(terms))
