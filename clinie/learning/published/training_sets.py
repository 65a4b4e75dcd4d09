"""Per-label training sets: records or sentences of the study, plus external positive examples."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from clinie.labels.label import Label
from clinie.learning.corpus import Corpus, resolve_label_term
from clinie.learning.published.features import FeatureMatrix, FeatureSpec, PassageVectorizer
from clinie.learning.published.options import PublishedOptions
from clinie.learning.published.preprocessing import EncodedPassage, PassageTokenizer
from clinie.learning.published.supplement import SupplementCorpus, build_template_sentences
from clinie.learning.serialization import to_dense
from clinie.search.index import RECORD_SHIFT

EXTERNAL_RECORD = -1
MAX_NEGATIVE_SENTENCES = 2000
MAX_POSITIVE_SENTENCES = 500
_NEAREST_OVERSAMPLING_FACTOR = 5
_RIDGE_ALPHA = 1.0

RowIndexes = NDArray[np.intp]


class LabelTrainingSet(NamedTuple):
    rows: RowIndexes
    """Indexes into `TrainingSetBuilder.passages`, which all labels share."""
    targets: NDArray[np.bool_]
    records: RowIndexes
    """The record index of each row, or `EXTERNAL_RECORD`."""
    uses_templates: bool = False

    @property
    def external_count(self) -> int:
        return int((self.records == EXTERNAL_RECORD).sum())


class TrainingSetBuilder:
    def __init__(
        self,
        corpus: Corpus,
        study_codes: Sequence[str],
        vectorizer: PassageVectorizer,
        feature_spec: FeatureSpec,
        options: PublishedOptions,
        seed: int,
    ) -> None:
        self._corpus = corpus
        self._vectorizer = vectorizer
        self._feature_spec = feature_spec
        self._options = options
        self._seed = seed
        self._tokenizer, self._study_codes = PassageTokenizer.from_corpus(corpus), study_codes
        self._records = [self._tokenizer.encode_record(corpus, study_code) for study_code in study_codes]
        self._index_by_code = {study_code: record_index for record_index, study_code in enumerate(study_codes)}
        self._labelled_indexes: dict[int, RowIndexes] = {}
        self._row_by_example: dict[object, int] = {}
        self.passages: list[EncodedPassage] = list(self._records) if options.level == "record" else []
        if options.level == "sentence":
            sentence_counts = [len(record.sentences) for record in self._records]
            self._sentence_offsets = np.cumsum([0, *sentence_counts])
            self._record_by_sentence = np.repeat(np.arange(len(sentence_counts)), sentence_counts)
            self._shuffled_sentences = np.random.RandomState(seed).permutation(len(self._record_by_sentence))
            self._sentence_matrix = self._encode_passages(self._records, by_sentence=True)
            self._index_by_record_id = {
                corpus.index.by_study_code[study_code].id: record_index
                for study_code, record_index in self._index_by_code.items()
            }
        self._record_matrix = self._encode_passages(self._records) if options.supplement == "nearest" else None

    def build(self, label: Label) -> LabelTrainingSet:
        if id(label.labelled) not in self._labelled_indexes:
            self._labelled_indexes[id(label.labelled)] = np.array(
                sorted(self._index_by_code[study_code] for study_code in label.labelled), np.intp
            )
        labelled = self._labelled_indexes[id(label.labelled)]
        positives = np.array(sorted(self._index_by_code[study_code] for study_code in label.positives), np.intp)
        if self._options.level == "record":
            rows, targets, records = labelled, np.isin(labelled, positives), labelled
        else:
            rows, targets, records = self._select_sentences(label, labelled, positives)
        external_examples, uses_templates = self._select_external_examples(
            label, positives, len(labelled) - 2 * len(positives)
        )
        return LabelTrainingSet(
            np.concatenate([rows, np.array([self._add_external_passage(text) for text in external_examples], np.intp)]),
            np.concatenate([targets, np.ones(len(external_examples), bool)]),
            np.concatenate([records, np.full(len(external_examples), EXTERNAL_RECORD)]),
            uses_templates,
        )

    def _encode_passages(self, passages: Sequence[EncodedPassage], *, by_sentence: bool = False) -> FeatureMatrix:
        batch = self._tokenizer.build_batch(passages, self._vectorizer.vocabulary, by_sentence=by_sentence)
        return self._vectorizer.transform(self._feature_spec, batch, self._corpus.jobs)

    # External examples

    def _select_external_examples(
        self, label: Label, positives: RowIndexes, needed_count: int
    ) -> tuple[list[tuple[str, ...]], bool]:
        """Return up to `needed_count` external positives to balance the classes, and whether they are templates."""
        corpus, strategy = self._corpus, self._options.supplement
        if strategy == "none" or needed_count <= 0:
            return [], False
        term, is_nearest = resolve_label_term(corpus.searcher, label.key), strategy == "nearest" and len(positives) > 0
        max_hits = needed_count * (_NEAREST_OVERSAMPLING_FACTOR if is_nearest else 1)
        is_record_level = self._options.level == "record"
        hits = (
            []
            if strategy == "templates"
            else SupplementCorpus.from_corpus(corpus).find_examples(
                term, max_hits, self._seed, with_neighbours=is_record_level
            )
        )
        if not hits:
            return build_template_sentences(term, corpus.project.language)[:needed_count], True
        if self._record_matrix is not None and len(hits) > needed_count:
            matrix = to_dense(self._encode_passages([self._tokenizer.encode_passage(hit) for hit in hits]))
            cosines = matrix @ self._record_matrix[positives].mean(axis=0) / (np.linalg.norm(matrix, axis=1) + 1e-9)
            hits = [hits[index] for index in np.argsort(-cosines, kind="stable")[:needed_count]]
        return hits, False

    def _add_external_passage(self, sentences: tuple[str, ...]) -> int:
        if sentences not in self._row_by_example:
            self._row_by_example[sentences] = len(self.passages)
            self.passages.append(self._tokenizer.encode_passage(sentences))
        return self._row_by_example[sentences]

    # Sentence level

    def _select_sentences(
        self, label: Label, labelled: RowIndexes, positives: RowIndexes
    ) -> tuple[RowIndexes, NDArray[np.bool_], RowIndexes]:
        """Return the rows, targets and record indexes of the sentences to train on.

        Positives are a positive record's exact matches, else its best sentence by regression on fractional targets.
        Negatives are sampled from negative records.
        """
        exact_matches = np.array(sorted(self._find_exact_matches(label, positives)), np.intp)
        positive_sentences = exact_matches.tolist()
        unmatched = [
            positive_index
            for positive_index in np.setdiff1d(positives, self._record_by_sentence[exact_matches])
            if self._records[positive_index].sentences
        ]
        if unmatched:
            sentences = np.concatenate(
                [np.arange(*self._sentence_offsets[record_index : record_index + 2]) for record_index in positives]
            )
            targets = np.where(
                np.isin(sentences, exact_matches),
                1,
                1 / np.diff(self._sentence_offsets)[self._record_by_sentence[sentences]],
            )
            matrix = self._sentence_matrix[sentences]
            moments = np.append(targets @ matrix, targets.sum())
            fitted_values = matrix @ linalg.cho_solve(self._cholesky_factor, moments, check_finite=False)[:-1]
            for record_index in unmatched:
                is_in_record = self._record_by_sentence[sentences] == record_index
                positive_sentences.append(int(sentences[is_in_record][fitted_values[is_in_record].argmax()]))
        if len(positive_sentences) > MAX_POSITIVE_SENTENCES:
            positive_sentences = (
                np.random.RandomState(self._seed)
                .choice(positive_sentences, MAX_POSITIVE_SENTENCES, replace=False)
                .tolist()
            )
        is_negative = np.isin(np.arange(len(self._study_codes)), np.setdiff1d(labelled, positives))
        negatives = self._shuffled_sentences[is_negative[self._record_by_sentence[self._shuffled_sentences]]][
            :MAX_NEGATIVE_SENTENCES
        ]
        selected_sentences = [*positive_sentences, *negatives.tolist()]
        rows = np.array([self._add_sentence_passage(sentence) for sentence in selected_sentences], np.intp)
        return (
            rows,
            np.arange(len(selected_sentences)) < len(positive_sentences),
            self._record_by_sentence[selected_sentences],
        )

    def _find_exact_matches(self, label: Label, positives: RowIndexes) -> Iterator[int]:
        index, name_ids = self._corpus.index, self._tokenizer.encode_passage([label.key.name]).token_ids[:-1]
        stems, positive_indexes = self._corpus.searcher.stems.stem_text(label.key.name), set(positives.tolist())
        for sentence_id in index.find_sentences([stem] for stem in stems) if stems and len(name_ids) else ():
            if (
                record_index := self._index_by_record_id.get(sentence_id >> RECORD_SHIFT, EXTERNAL_RECORD)
            ) in positive_indexes:
                sentence_index = sentence_id & ((1 << RECORD_SHIFT) - 1)
                token_ids = self._records[record_index].get_sentence(sentence_index).token_ids
                if any(
                    np.array_equal(token_ids[offset : offset + len(name_ids)], name_ids)
                    for offset in np.flatnonzero(token_ids == name_ids[0])
                ):
                    yield int(self._sentence_offsets[record_index]) + sentence_index

    @cached_property
    def _cholesky_factor(self) -> Any:
        """The label-independent factorization for ridge regression. The last column is the intercept."""
        matrix = self._sentence_matrix.astype(np.float64)
        sums = matrix.sum(axis=0)[None]
        gram_matrix = np.block([[to_dense(matrix.T @ matrix), sums.T], [sums, matrix.shape[0]]])
        return linalg.cho_factor(gram_matrix + _RIDGE_ALPHA * np.eye(len(gram_matrix)))

    def _add_sentence_passage(self, sentence: int) -> int:
        if sentence not in self._row_by_example:
            record_index = self._record_by_sentence[sentence]
            self._row_by_example[sentence] = len(self.passages)
            self.passages.append(
                self._records[record_index].get_sentence(sentence - self._sentence_offsets[record_index])
            )
        return self._row_by_example[sentence]
