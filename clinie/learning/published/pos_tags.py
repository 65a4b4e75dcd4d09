"""Relative frequencies of the 36 Penn Treebank part-of-speech tags, from NLTK's tagger."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clinie.common.errors import InputError
from clinie.common.executors import map_ordered
from clinie.common.extras import require_extra
from clinie.learning.published.preprocessing import EncodedPassage, PassageBatch
from clinie.text.words import split_words

POS_TAGS = (
    *("CC", "CD", "DT", "EX", "FW", "IN", "JJ", "JJR", "JJS", "LS", "MD", "NN", "NNS", "NNP", "NNPS", "PDT", "POS"),
    *("PRP", "PRP$", "RB", "RBR", "RBS", "RP", "SYM", "TO", "UH", "VB", "VBD", "VBG", "VBN", "VBP", "VBZ", "WDT"),
    *("WP", "WP$", "WRB"),
)
_COLUMN_BY_TAG = {tag: column for column, tag in enumerate(POS_TAGS)}
_SENTENCES_PER_TASK = 4000


def compute_tag_frequencies(batch: PassageBatch, jobs: int | None) -> NDArray[np.float32]:
    passage_counts = list(_tag_passages(batch.passages, jobs))
    rows = (
        passage_counts
        if batch.by_sentence
        else [sentence_counts.sum(axis=0, keepdims=True) for sentence_counts in passage_counts]
    )
    counts = np.vstack([np.zeros((0, len(POS_TAGS))), *rows], dtype=np.float32)
    return np.asarray(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), np.float32)


def _tag_passages(passages: Sequence[EncodedPassage], jobs: int | None) -> Iterable[NDArray[np.uint16]]:
    _load_tagger()
    untagged = [passage for passage in passages if passage.pos_counts is None]
    sentences = list(chain.from_iterable(passage.sentences for passage in untagged))
    chunks = [sentences[start : start + _SENTENCES_PER_TASK] for start in range(0, len(sentences), _SENTENCES_PER_TASK)]
    counts, start = np.vstack([_count_tags([]), *map_ordered(_count_tags, chunks, jobs if len(chunks) > 2 else 0)]), 0
    for passage in untagged:
        passage.pos_counts = counts[start : (start := start + len(passage.sentences))]
    return (passage.pos_counts for passage in passages if passage.pos_counts is not None)


def _count_tags(sentences: Sequence[str]) -> NDArray[np.uint16]:
    counts = np.zeros((len(sentences), len(POS_TAGS)), np.uint16)
    for row, sentence in enumerate(sentences):
        for _, tag in _load_tagger().tag(split_words(sentence)):
            if tag in _COLUMN_BY_TAG:
                counts[row, _COLUMN_BY_TAG[tag]] += 1
    return counts


@cache
def _load_tagger() -> Any:
    """Load the tagger. Since NLTK 3.9 its data is JSON; it is never downloaded automatically."""
    with require_extra("published"):
        from nltk.tag import PerceptronTagger
    try:
        return PerceptronTagger()
    except LookupError:
        raise InputError(
            "Parts of speech need NLTK's tagger data. Run `python -m nltk.downloader averaged_perceptron_tagger_eng` "
            "on a machine with network access, and set NLTK_DATA to the nltk_data directory."
        ) from None
