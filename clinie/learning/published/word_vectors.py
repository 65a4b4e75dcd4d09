"""word2vec embeddings trained on the project, supplement or other text, and concatenated with pretrained vectors."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from clinie.common.decoding import open_text
from clinie.common.errors import InputError
from clinie.common.extras import GENSIM_INSTALL_HINT
from clinie.learning.corpus import Corpus
from clinie.learning.published.options import PublishedOptions
from clinie.learning.published.preprocessing import (
    END_ID,
    FIRST_WORD_ID,
    EncodedPassage,
    PassageBatch,
    PassageTokenizer,
)
from clinie.learning.published.supplement import SupplementCorpus

DIMENSIONS = 100
MAX_SOURCE_WORDS = 5_000_000
"""Limit per source."""
_MAX_PRETRAINED_VECTORS = 500_000
_MIN_WORD_COUNT = 3
_TRAINING_WORD_BUDGET = 8_000_000
_MAX_EPOCHS = 20
_MAX_LINE_LENGTH = 100_000

WordVectorMatrix = NDArray[np.float32]


def fit_vectors(
    corpus: Corpus,
    records: Sequence[EncodedPassage],
    label_names: Sequence[str],
    vocabulary: Sequence[str],
    options: PublishedOptions,
    seed: int,
) -> WordVectorMatrix:
    """Return a vector per token id. A word that occurs in no source gets the zero vector."""
    try:
        from gensim.models import Word2Vec
    except ModuleNotFoundError:
        raise InputError(f"word2vec requires gensim. {GENSIM_INSTALL_HINT}") from None

    pretrained = [_load_pretrained_vectors(corpus, Path(options.pretrained), vocabulary)] if options.pretrained else []
    tokenizer = PassageTokenizer.from_corpus(corpus)
    default_sources = ["project", "supplement"] if options.supplement in ("random", "nearest") else ["project"]
    if "supplement" in options.vectors_from:
        SupplementCorpus.from_corpus(corpus).require_sources()
    sentences = list(_iter_sentences([tokenizer.encode_passage(label_names)])) * _MIN_WORD_COUNT
    for source in options.vectors_from or default_sources:
        if source == "project":
            passages: Iterable[EncodedPassage] = records
        else:
            lines = (
                SupplementCorpus.from_corpus(corpus).sample_sentences()
                if source == "supplement"
                else _read_lines(Path(source))
            )
            passages = (tokenizer.encode_passage([line]) for line in lines)
        sentences += _iter_sentences(passages)
    trained_vectors = np.zeros((FIRST_WORD_ID + len(vocabulary), DIMENSIONS), np.float32)
    epochs = min(_MAX_EPOCHS, max(1, _TRAINING_WORD_BUDGET // (1 + sum(map(len, sentences)))))
    # Training is deterministic only with workers=1.
    model = Word2Vec(
        vector_size=DIMENSIONS, window=options.window, min_count=_MIN_WORD_COUNT, sg=1, negative=5, workers=1, seed=seed
    )
    model.build_vocab(sentences)
    if len(model.wv):
        model.train(sentences, total_examples=len(sentences), epochs=epochs)
        mean_vector = model.wv.vectors.mean(axis=0)
        for token_id, word in enumerate(vocabulary, FIRST_WORD_ID):
            if (key := tokenizer.id_by_form[word]) in model.wv.key_to_index:
                trained_vectors[token_id] = model.wv.vectors[model.wv.key_to_index[key]] - mean_vector
    return np.hstack([_normalize_rows(matrix) for matrix in (trained_vectors, *pretrained)])


def compute_mean_vectors(batch: PassageBatch, vectors: WordVectorMatrix) -> WordVectorMatrix:
    indptr = np.concatenate([[0], np.cumsum(batch.lengths)])
    is_word = (batch.token_ids != END_ID).astype(np.float32)
    word_counts = sparse.csr_array((is_word, batch.token_ids, indptr), (len(batch.lengths), len(vectors)))
    return np.asarray(
        word_counts @ vectors / np.maximum(word_counts @ np.ones(len(vectors), np.float32), 1)[:, None], np.float32
    )


def _iter_sentences(passages: Iterable[EncodedPassage]) -> Iterator[list[int]]:
    remaining_words = MAX_SOURCE_WORDS
    for passage in passages:
        token_ids, start = passage.token_ids.tolist(), 0
        for end in np.flatnonzero(passage.token_ids == END_ID).tolist():
            yield token_ids[start:end]
            start = end + 1
        if (remaining_words := remaining_words - len(token_ids)) < 0:
            return


def _read_lines(path: Path) -> Iterator[str]:
    files = sorted(path.rglob("*.txt")) if path.is_dir() else [path] if path.is_file() else []
    if not files:
        raise InputError(
            f'{path} is not a text file or a directory of .txt files. Pass such a path, "project" or "supplement".'
        )
    for file in files:
        with open_text(file) as text:
            while line := text.readline(_MAX_LINE_LENGTH):
                yield line


def _load_pretrained_vectors(corpus: Corpus, path: Path, vocabulary: Sequence[str]) -> WordVectorMatrix:
    """Load vectors for `vocabulary`. Only word2vec and GloVe formats are accepted; gensim's format is a pickle."""
    from gensim.models import KeyedVectors
    from gensim.utils import open as open_maybe_compressed

    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the --pretrained path.")
    try:
        with open_maybe_compressed(str(path), "rb") as file:
            has_header = bool(re.fullmatch(rb"\d+ \d+\s*", file.readline(100)))
        keyed_vectors = corpus.get_or_compute(
            path,
            lambda: KeyedVectors.load_word2vec_format(
                str(path), binary=".bin" in path.suffixes, no_header=not has_header, limit=_MAX_PRETRAINED_VECTORS
            ),
        )
    except ValueError, EOFError, OSError, TypeError:
        raise InputError(f"{path} is not a complete vector file in word2vec (text or .bin) or GloVe format.") from None
    vectors = np.zeros((FIRST_WORD_ID + len(vocabulary), keyed_vectors.vector_size), np.float32)
    for token_id, word in enumerate(vocabulary, FIRST_WORD_ID):
        if spelling := next((variant for variant in (word, word.capitalize()) if variant in keyed_vectors), None):
            vectors[token_id] = keyed_vectors[spelling]
    if not vectors.any():
        raise InputError(f"{path} has none of this project's words. Check its language.")
    return np.nan_to_num(vectors, posinf=0, neginf=0)


def _normalize_rows(vectors: WordVectorMatrix) -> WordVectorMatrix:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12), np.float32)
