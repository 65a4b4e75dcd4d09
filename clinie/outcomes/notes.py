"""All dated pages as precomputed arrays, so that a patient's notes between two days are one slice."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clinie.annotators.assertion_status import AssertionStatus
from clinie.common.executors import map_ordered
from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.languages.stop_words import load_stop_words
from clinie.learning.corpus import Corpus
from clinie.search.index import RECORD_SHIFT
from clinie.search.searcher import open_searcher
from clinie.storage.clean_page_store import CleanPageStore
from clinie.storage.project import Project
from clinie.terminology.catalog import TrustLevel
from clinie.terminology.terms import resolve_term
from clinie.text.stemming import fold_word
from clinie.text.words import split_words

Int64Array = NDArray[np.int64]
ASSERTION_STATES = ("affirmed", "denied", "raised")
_WORDS_PER_TASK = 1_500_000
_CONCEPT_TASK_COUNT = 24
_MIN_MENTION_STRENGTH = 0.65


class ConceptMentionArrays(NamedTuple):
    """Concept mentions as parallel arrays, sorted by page."""

    names: list[str]
    """The name of each column: one per concept and assertion state."""
    pages: Int64Array
    columns: Int64Array
    sentence_ids: Int64Array


class _EncodedRecord(NamedTuple):
    page_indexes: list[int]
    days: list[int]
    word_counts: list[int]
    character_counts: list[int]
    word_ids: NDArray[np.int32]
    undated_page_count: int


class PatientNotes:
    """Pages sorted by patient, then by day."""

    def __init__(
        self, corpus: Corpus, study_codes: Sequence[str], progress: ProgressReporter = ignore_progress
    ) -> None:
        self.corpus, self.study_codes, self._progress = corpus, list(study_codes), progress
        excluded_words, negators = load_stop_words(corpus.project.language), corpus.searcher.cues.negators
        # Dictionary words only, so that a name missed by de-identification cannot enter a model.
        dictionary_words = corpus.index.get_words(in_dictionary=True)
        self.vocabulary = sorted(
            word for word in dictionary_words if word in negators or (len(word) > 2 and word not in excluded_words)
        )
        records = [corpus.index.by_study_code[study_code] for study_code in study_codes]
        self._is_large = (word_count := sum(record.word_count for record in records)) > _WORDS_PER_TASK
        chunk_size = max(1, len(study_codes) * _WORDS_PER_TASK // (word_count + 1))
        tasks = [
            (corpus.project.root, self.study_codes[offset : offset + chunk_size], self.vocabulary)
            for offset in range(0, len(study_codes), chunk_size)
        ]
        results = map_ordered(_encode_records, tasks, corpus.jobs if self._is_large else 0)
        encoded_records = [record for batch in progress(results, "Reading notes", len(tasks)) for record in batch]
        self.page_starts = np.cumsum([0, *(len(record.days) for record in encoded_records)])
        """The index of each patient's first page, followed by the total page count."""
        self.days = np.array([day for record in encoded_records for day in record.days], np.int64)
        page_ids = (
            (record.id << RECORD_SHIFT) + page_index
            for record, encoded_record in zip(records, encoded_records, strict=True)
            for page_index in encoded_record.page_indexes
        )
        self.page_ids = np.fromiter(page_ids, np.int64)
        self.word_starts = np.cumsum([0, *(length for record in encoded_records for length in record.word_counts)])
        self.character_starts = np.cumsum(
            [0, *(length for record in encoded_records for length in record.character_counts)]
        )
        self.word_ids = np.concatenate([np.zeros(0, np.int32), *(record.word_ids for record in encoded_records)])
        self.undated_page_count = sum(record.undated_page_count for record in encoded_records)

    def get_note_days(self, patient: int) -> Int64Array:
        return self.days[self.page_starts[patient] : self.page_starts[patient + 1]]

    @cached_property
    def concept_mentions(self) -> ConceptMentionArrays:
        """Mentions of the curated, imported and user-defined concepts, found by the same search as a query."""
        searcher = self.corpus.searcher
        entries = searcher.catalog.find_concepts_by_stems(set(searcher.index.list_stems())).values()
        concepts = sorted({entry.concept for entry in entries if entry.trust > TrustLevel.OPEN})
        task_count = _CONCEPT_TASK_COUNT if self._is_large else 1
        tasks = [(self.corpus.project.root, concepts, task_index, task_count) for task_index in range(task_count)]
        results = map_ordered(_find_concepts, tasks, self.corpus.jobs if self._is_large else 0)
        page_ids, columns, sentence_ids = np.concatenate(
            list(self._progress(results, "Finding concepts", task_count))
        ).T
        id_order = np.argsort(self.page_ids)
        pages = id_order[np.minimum(np.searchsorted(self.page_ids, page_ids, sorter=id_order), len(id_order) - 1)]
        order = np.flatnonzero(self.page_ids[pages] == page_ids)
        order = order[np.argsort(pages[order], kind="stable")]
        names = [f"{concept} ({state})" for concept in concepts for state in ASSERTION_STATES]
        return ConceptMentionArrays(names, pages[order], columns[order], sentence_ids[order])


class WordIdMap(dict[str, int]):
    """Maps a word to its index in the vocabulary, or -1."""

    def __init__(self, vocabulary: Sequence[str]) -> None:
        self._id_by_word = {word: word_id for word_id, word in enumerate(vocabulary)}

    def __missing__(self, word: str) -> int:
        word_id = self[word] = self._id_by_word.get(fold_word(word), -1)
        return word_id

    def encode_text(self, text: str) -> NDArray[np.int32]:
        word_ids = np.array(list(map(self.__getitem__, split_words(text))), np.int32)
        return word_ids[word_ids >= 0]


def _encode_records(task: tuple[Path, list[str], list[str]]) -> list[_EncodedRecord]:
    root, study_codes, vocabulary = task
    store, word_id_map, encoded_records = CleanPageStore(Project(root)), WordIdMap(vocabulary), []
    for study_code in study_codes:
        pages = [(page_index, page) for page_index, page in enumerate(store.read(study_code)) if page.text.strip()]
        dated_pages = sorted((page.date.toordinal(), page_index, page.text) for page_index, page in pages if page.date)
        page_word_ids = [word_id_map.encode_text(text) for _, _, text in dated_pages]
        encoded_records.append(
            _EncodedRecord(
                [page_index for _, page_index, _ in dated_pages],
                [day for day, _, _ in dated_pages],
                list(map(len, page_word_ids)),
                [len(text) for _, _, text in dated_pages],
                np.concatenate([np.zeros(0, np.int32), *page_word_ids]),
                len(pages) - len(dated_pages),
            )
        )
    return encoded_records


def _find_concepts(task: tuple[Path, list[str], int, int]) -> Int64Array:
    """Return a row of (page id, column, sentence id) per mention."""
    root, concepts, task_index, task_count = task
    rows = []
    with open_searcher(Project(root)) as searcher:
        for concept_index in range(task_index, len(concepts), task_count):
            term = resolve_term(searcher.catalog, concepts[concept_index])
            strong_aliases = (
                alias
                for alias in term.aliases
                if alias.weight >= _MIN_MENTION_STRENGTH and (term.is_drug or alias.relation != "narrower")
            )
            for mention in searcher.iter_mentions(replace(term, aliases=tuple(strong_aliases)), exhaustive=True):
                if mention.strength >= _MIN_MENTION_STRENGTH:
                    state = (
                        0
                        if mention.assertion.probability > 0.5
                        else 1
                        if mention.assertion.status is AssertionStatus.DENIED
                        else 2
                    )
                    rows.append(
                        (mention.sentence.page, concept_index * len(ASSERTION_STATES) + state, mention.sentence.id)
                    )
    return np.array(rows, np.int64).reshape(-1, 3)
