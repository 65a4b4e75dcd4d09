"""Normalization of text and its encoding as arrays of token ids."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clinie.cleaning.dictionary import load_dictionary
from clinie.languages import Language
from clinie.languages.stop_words import load_stop_words
from clinie.learning.corpus import Corpus
from clinie.text.tokenizer import generalize_token, split_words_and_placeholders

END_ID, UNKNOWN_ID, FIRST_WORD_ID = 0, 1, 2
"""`END_ID` terminates each sentence, so that n-grams do not cross sentence boundaries."""
_DROPPED_ID = -1
_MIN_RECORDS = 2

TokenIds = NDArray[np.int32]


@dataclass
class EncodedPassage:
    """A record, a sentence, or a few sentences of an external note."""

    sentences: Sequence[str]
    token_ids: TokenIds
    pos_counts: NDArray[np.uint16] | None = None
    """Part-of-speech counts per sentence, computed lazily."""

    @cached_property
    def _sentence_offsets(self) -> NDArray[np.intp]:
        return np.concatenate([[0], np.flatnonzero(self.token_ids == END_ID) + 1])

    def get_sentence(self, index: int) -> EncodedPassage:
        pos_counts = None if self.pos_counts is None else self.pos_counts[index : index + 1]
        return EncodedPassage(
            self.sentences[index : index + 1],
            self.token_ids[self._sentence_offsets[index] : self._sentence_offsets[index + 1]],
            pos_counts,
        )


class PassageBatch(NamedTuple):
    """One row per passage, or per sentence if `by_sentence`. `token_ids` refer to a model's vocabulary."""

    passages: Sequence[EncodedPassage]
    by_sentence: bool
    token_ids: TokenIds
    lengths: NDArray[np.intp]

    @property
    def row_by_token(self) -> TokenIds:
        return np.repeat(np.arange(len(self.lengths), dtype=np.int32), self.lengths)


class PassageTokenizer(dict[str, int]):
    """Maps each token to the id of its normalized form, and drops stop words."""

    def __init__(self, language: Language) -> None:
        self.language = language
        self.id_by_form = {"<end>": END_ID, "<unknown>": UNKNOWN_ID}
        self._passage_by_record: dict[int, EncodedPassage] = {}

    @classmethod
    def from_corpus(cls, corpus: Corpus) -> PassageTokenizer:
        return corpus.get_or_compute(cls, lambda: cls(corpus.project.language))

    def __missing__(self, token: str) -> int:
        form = generalize_token(token)
        is_dropped = not form or form in load_stop_words(self.language)
        token_id = self[token] = _DROPPED_ID if is_dropped else self.id_by_form.setdefault(form, len(self.id_by_form))
        return token_id

    def encode_passage(self, sentences: Sequence[str]) -> EncodedPassage:
        id_list: list[int] = []
        for sentence in sentences:
            id_list += map(self.__getitem__, split_words_and_placeholders(sentence))
            id_list.append(END_ID)
        token_ids = np.array(id_list, np.int32)
        return EncodedPassage(sentences, token_ids[token_ids != _DROPPED_ID])

    def encode_record(self, corpus: Corpus, study_code: str, *, should_cache: bool = True) -> EncodedPassage:
        """Encode the record's sentences as stored in the index, in the same order."""
        record = corpus.index.by_study_code[study_code].id
        passage = self._passage_by_record.get(record) or self.encode_passage(
            [sentence.text for sentence in corpus.index.iter_sentences(record)]
        )
        if should_cache:
            self._passage_by_record[record] = passage
        return passage

    def build_vocabulary(self, records: Iterable[EncodedPassage], label_names: Sequence[str]) -> list[str]:
        """Return the words a model may store: dictionary words in several `records`, and those of `label_names`."""
        record_counts = Counter(token_id for record in records for token_id in np.unique(record.token_ids).tolist())
        label_token_ids = set(self.encode_passage(label_names).token_ids.tolist()) - {END_ID}
        dictionary_words = load_dictionary(self.language)
        return sorted(
            form
            for form, token_id in self.id_by_form.items()
            if token_id in label_token_ids or (record_counts[token_id] >= _MIN_RECORDS and form in dictionary_words)
        )

    def build_batch(
        self, passages: Sequence[EncodedPassage], vocabulary: Sequence[str], *, by_sentence: bool = False
    ) -> PassageBatch:
        id_mapping = np.full(len(self.id_by_form), UNKNOWN_ID, np.int32)
        for token_id, word in enumerate(vocabulary, FIRST_WORD_ID):
            id_mapping[self.id_by_form.get(word, END_ID)] = token_id
        id_mapping[END_ID] = END_ID
        token_ids = id_mapping[np.concatenate([np.zeros(0, np.int32), *(passage.token_ids for passage in passages)])]
        if by_sentence:
            return PassageBatch(passages, True, token_ids, np.diff(np.flatnonzero(token_ids == END_ID), prepend=-1))
        return PassageBatch(
            passages, False, token_ids, np.array([len(passage.token_ids) for passage in passages], np.intp)
        )
