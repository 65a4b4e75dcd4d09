"""A trained published model: scoring, and serialization to model.json and arrays.npz."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from zipfile import BadZipFile

import msgspec
import numpy as np
from numpy.typing import NDArray

from clinie.common.executors import batch_by_size
from clinie.common.extras import require_extra
from clinie.common.progress import ProgressReporter
from clinie.labels.label import LabelKey
from clinie.learning.corpus import Corpus
from clinie.learning.methods import Score, Scores
from clinie.learning.published.aggregation import aggregate_probabilities
from clinie.learning.published.classifiers import ClassifierArrays, predict_probabilities
from clinie.learning.published.estimators import MODEL_SPECS, get_feature_spec, list_hyperparameters
from clinie.learning.published.evidence import EvidenceSelector
from clinie.learning.published.features import FeatureMatrix, FeatureSpec, PassageVectorizer
from clinie.learning.published.options import PublishedOptions
from clinie.learning.published.packing import pack_classifiers, unpack_classifiers
from clinie.learning.published.preprocessing import EncodedPassage, PassageBatch, PassageTokenizer
from clinie.learning.serialization import AnyArray, SerializedEstimator, to_dense
from clinie.search.index import get_id_range

MIN_REPORTED_PROBABILITY = 1e-4
_METADATA_FILE_NAME, _ARRAYS_FILE_NAME = "model.json", "arrays.npz"
_MAX_BATCH_WORDS = 200_000
_MAX_BATCH_ROWS = 4000


def import_networks() -> ModuleType:
    with require_extra("networks"):
        from clinie.learning.published import networks
    return networks


def build_model_inputs(
    model_name: str, vectorizer: PassageVectorizer, feature_spec: FeatureSpec, batch: PassageBatch, jobs: int | None
) -> FeatureMatrix:
    if MODEL_SPECS[model_name].reads_sequences:
        return import_networks().EmbeddingSequences(batch, vectorizer.arrays["vectors"])
    return vectorizer.transform(feature_spec, batch, jobs)


def get_similarity_spec(model_name: str, options: PublishedOptions) -> FeatureSpec:
    """Return the feature specification used to compare sentences outside any classifier."""
    return get_feature_spec(model_name, options, list_hyperparameters(model_name, options)[0]["ngrams"])._replace(
        is_non_negative=False
    )


@dataclass
class EnsembleMember:
    name: str
    classifiers: list[ClassifierArrays]
    network_weights: Mapping[str, AnyArray]


class _PublishedModelMetadata(
    msgspec.Struct, rename={"vocabulary": "words", "min_evidence_probability": "proves_from"}
):
    keys: list[LabelKey]
    options: PublishedOptions
    members: list[str]
    vocabulary: list[str]
    min_evidence_probability: float


@dataclass
class PublishedModel:
    keys: list[LabelKey]
    options: PublishedOptions
    vectorizer: PassageVectorizer
    members: list[EnsembleMember]
    """Their probabilities are averaged."""
    directions: AnyArray
    """For each label, the mean feature vector of its positives minus that of its negatives."""
    min_evidence_probability: float
    """Minimum probability at which the best sentence is reported as evidence. No decision threshold is lower."""

    def score(
        self, corpus: Corpus, keys: Sequence[LabelKey], study_codes: Collection[str], progress: ProgressReporter
    ) -> Scores:
        evidence_selector = EvidenceSelector(corpus, keys, study_codes)
        scores = {key: dict[str, Score]() for key in keys}
        label_indexes, by_sentence = self._get_label_indexes(keys), self.options.level == "sentence"
        directions = self.directions[label_indexes].T
        feature_spec = get_similarity_spec(self.members[0].name, self.options)
        for study_code, passage, probabilities, best_sentences in progress(
            self.predict_records(corpus, keys, study_codes), "Scoring", len(study_codes)
        ):
            record = corpus.index.by_study_code[study_code].id
            if best_sentences is None and passage.sentences and probabilities.max() >= self.min_evidence_probability:
                batch = PassageTokenizer.from_corpus(corpus).build_batch(
                    [passage], self.vectorizer.vocabulary, by_sentence=True
                )
                best_sentences = (self.vectorizer.transform(feature_spec, batch, corpus.jobs) @ directions).argmax(
                    axis=0
                )
            sentence_ids = None if best_sentences is None else (best_sentences + get_id_range(record)[0]).tolist()
            for index in np.flatnonzero(probabilities >= MIN_REPORTED_PROBABILITY).tolist():
                probability = float(probabilities[index])
                sentence_id = (
                    sentence_ids[index] if sentence_ids and probability >= self.min_evidence_probability else None
                )
                scores[keys[index]][study_code] = Score(
                    probability,
                    evidence_selector.select_evidence(index, record, sentence_id, require_sentence=by_sentence),
                )
        return scores

    def predict_records(
        self, corpus: Corpus, keys: Sequence[LabelKey], study_codes: Collection[str]
    ) -> Iterator[tuple[str, EncodedPassage, NDArray[np.float64], NDArray[np.intp] | None]]:
        """Yield (study code, passage, probabilities, best sentences) for each non-empty record.

        The arrays have one element per key. Best sentences is None at record level.
        """
        tokenizer = PassageTokenizer.from_corpus(corpus)
        label_indexes = self._get_label_indexes(keys)
        by_sentence = self.options.level == "sentence"
        word_counts = {
            study_code: word_count
            for study_code in corpus.sort_study_codes(study_codes)
            if (word_count := corpus.index.by_study_code[study_code].word_count)
        }
        for batch_codes in batch_by_size(
            word_counts, word_counts.__getitem__, _MAX_BATCH_WORDS * (1 if by_sentence else 10)
        ):
            passages = [tokenizer.encode_record(corpus, study_code, should_cache=False) for study_code in batch_codes]
            batch = tokenizer.build_batch(passages, self.vectorizer.vocabulary, by_sentence=by_sentence)
            probabilities = sum(
                self._predict_member(member, label_indexes, batch, corpus.jobs) for member in self.members
            )
            probabilities, start = np.asarray(probabilities) / len(self.members), 0
            for column, (study_code, passage) in enumerate(zip(batch_codes, passages, strict=True)):
                if by_sentence:
                    sentence_probabilities = probabilities[:, start : (start := start + len(passage.sentences))]
                    record_probabilities = aggregate_probabilities(
                        self.options.aggregate, sentence_probabilities, self.options.sum_above
                    )
                    yield study_code, passage, record_probabilities, sentence_probabilities.argmax(axis=1)
                else:
                    yield study_code, passage, probabilities[:, column], None

    def _get_label_indexes(self, keys: Sequence[LabelKey]) -> list[int]:
        number_of = {key: label_index for label_index, key in enumerate(self.keys)}
        return [number_of[key] for key in keys]

    def _predict_member(
        self, member: EnsembleMember, label_indexes: Sequence[int], batch: PassageBatch, jobs: int | None
    ) -> NDArray[np.float32]:
        classifiers = [member.classifiers[label_index] for label_index in label_indexes]
        probabilities = np.zeros((len(label_indexes), len(batch.lengths)), np.float32)
        for ngrams in {int(classifier["ngrams"][0]) for classifier in classifiers}:
            matrix = build_model_inputs(
                member.name, self.vectorizer, get_feature_spec(member.name, self.options, ngrams), batch, jobs
            )
            if member.network_weights:
                matrix = import_networks().compute_hidden_features(member.name, member.network_weights, matrix)
            for start in range(0, matrix.shape[0], _MAX_BATCH_ROWS):
                columns = slice(start, start + _MAX_BATCH_ROWS)
                chunk = matrix[columns]
                get_dense_chunk = cache(partial(to_dense, chunk))
                for row, classifier in enumerate(classifiers):
                    if classifier["ngrams"][0] == ngrams:
                        is_linear = classifier.keys().isdisjoint(("roots", "vectors"))
                        probabilities[row, columns] = predict_probabilities(
                            classifier, chunk if is_linear else get_dense_chunk()
                        )
        return probabilities

    def save(self, directory: Path) -> None:
        names = [member.name for member in self.members]
        metadata = _PublishedModelMetadata(
            self.keys, self.options, names, self.vectorizer.vocabulary, self.min_evidence_probability
        )
        (directory / _METADATA_FILE_NAME).write_bytes(msgspec.json.encode(metadata))
        arrays = {"directions": self.directions} | SerializedEstimator(self.vectorizer.arrays).to_prefixed_arrays(
            "features"
        )
        for member in self.members:
            arrays |= SerializedEstimator(pack_classifiers(member.classifiers)).to_prefixed_arrays(
                f"classifiers-{member.name}"
            )
            arrays |= SerializedEstimator(member.network_weights).to_prefixed_arrays(f"network-{member.name}")
        np.savez_compressed(directory / _ARRAYS_FILE_NAME, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, directory: Path) -> PublishedModel:
        metadata = msgspec.json.decode((directory / _METADATA_FILE_NAME).read_bytes(), type=_PublishedModelMetadata)
        try:
            with np.load(directory / _ARRAYS_FILE_NAME, allow_pickle=False) as file:
                arrays = dict(file)
            members = [
                EnsembleMember(
                    name,
                    unpack_classifiers(
                        SerializedEstimator.from_prefixed_arrays(arrays, f"classifiers-{name}").arrays,
                        len(metadata.keys),
                    ),
                    SerializedEstimator.from_prefixed_arrays(arrays, f"network-{name}").arrays,
                )
                for name in metadata.members
            ]
            vectorizer = PassageVectorizer(
                metadata.vocabulary, dict(SerializedEstimator.from_prefixed_arrays(arrays, "features").arrays)
            )
            return cls(
                metadata.keys,
                metadata.options,
                vectorizer,
                members,
                arrays["directions"],
                metadata.min_evidence_probability,
            )
        except (BadZipFile, EOFError, LookupError) as error:
            raise ValueError("The model's arrays are damaged.") from error
