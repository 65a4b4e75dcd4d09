"""Text vectorization. One `PassageVectorizer` is fitted on the training records and shared by all labels."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from clinie.common.errors import InputError
from clinie.languages import PROFILES
from clinie.learning.corpus import Corpus
from clinie.learning.published import tfidf
from clinie.learning.published.options import FeatureType, PublishedOptions
from clinie.learning.published.pos_tags import POS_TAGS, compute_tag_frequencies
from clinie.learning.published.preprocessing import FIRST_WORD_ID, PassageBatch, PassageTokenizer
from clinie.learning.published.word_vectors import compute_mean_vectors, fit_vectors
from clinie.learning.serialization import AnyArray

FeatureMatrix = Any
"""One row per text: a NumPy array, or a sparse array if it includes tf-idf."""


class FeatureSpec(NamedTuple):
    feature_types: tuple[FeatureType, ...]
    ngrams: int = 1
    is_non_negative: bool = False
    """Naive Bayes requires non-negative features, so positive and negative parts get separate columns."""


@dataclass
class PassageVectorizer:
    vocabulary: list[str]
    arrays: dict[str, AnyArray]

    @classmethod
    def fit(
        cls,
        corpus: Corpus,
        study_codes: Sequence[str],
        label_names: Sequence[str],
        feature_specs: Collection[FeatureSpec],
        options: PublishedOptions,
        seed: int,
    ) -> PassageVectorizer:
        """Fit on the records in `study_codes` and on `label_names` only."""
        if not PROFILES[corpus.project.language].has_pos_tagger and any(
            "pos" in feature_spec.feature_types for feature_spec in feature_specs
        ):
            raise InputError("Penn Treebank part-of-speech tags support only English. Omit --features pos.")
        tokenizer = PassageTokenizer.from_corpus(corpus)
        records = [tokenizer.encode_record(corpus, study_code) for study_code in study_codes]
        vocabulary, arrays = tokenizer.build_vocabulary(records, label_names), dict[str, AnyArray]()
        # Always keep the words of label names: supplement examples are useless if those words are pruned as rare.
        label_token_ids = tokenizer.build_batch(
            [tokenizer.encode_passage(label_names if options.supplement != "none" else [])], vocabulary
        ).token_ids
        for ngrams in sorted(
            {feature_spec.ngrams for feature_spec in feature_specs if "tfidf" in feature_spec.feature_types}
        ):
            arrays[f"terms{ngrams}"], arrays[f"idf{ngrams}"] = tfidf.fit_terms(
                tokenizer.build_batch(records, vocabulary),
                ngrams,
                options.terms,
                set(label_token_ids[label_token_ids >= FIRST_WORD_ID].tolist()),
            )
        if any("word2vec" in feature_spec.feature_types for feature_spec in feature_specs):
            settings = options.window, options.vectors_from, options.pretrained, options.supplement, seed
            arrays["vectors"] = corpus.get_or_compute(
                (fit_vectors, tuple(study_codes), tuple(label_names), settings),
                lambda: fit_vectors(corpus, records, label_names, vocabulary, options, seed),
            )
        return cls(vocabulary, arrays)

    def transform(self, feature_spec: FeatureSpec, batch: PassageBatch, jobs: int | None) -> FeatureMatrix:
        matrices = []
        if "tfidf" in feature_spec.feature_types:
            matrices.append(
                tfidf.compute_tfidf(
                    batch, self.arrays[f"terms{feature_spec.ngrams}"], self.arrays[f"idf{feature_spec.ngrams}"]
                )
            )
        if "word2vec" in feature_spec.feature_types:
            means = compute_mean_vectors(batch, self.arrays["vectors"])
            matrices += [np.maximum(means, 0), np.maximum(-means, 0)] if feature_spec.is_non_negative else [means]
        if "pos" in feature_spec.feature_types:
            matrices.append(compute_tag_frequencies(batch, jobs))
        return stack_matrices(matrices, axis=1)

    def get_feature_names(self, feature_type: FeatureType, ngrams: int) -> list[str]:
        if feature_type == "tfidf":
            return [tfidf.decode_ngram(term, self.vocabulary) for term in self.arrays[f"terms{ngrams}"].tolist()]
        return (
            list(POS_TAGS)
            if feature_type == "pos"
            else [f"v{index + 1}" for index in range(self.arrays["vectors"].shape[1])]
        )


def stack_matrices(matrices: Sequence[FeatureMatrix], axis: int) -> FeatureMatrix:
    if len(matrices) == 1:
        return matrices[0]
    if any(map(sparse.issparse, matrices)):
        return (sparse.hstack if axis else sparse.vstack)(list(map(sparse.csr_array, matrices)), format="csr")
    return np.concatenate(matrices, axis)
