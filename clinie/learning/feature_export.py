"""Per-record feature and label tables (`clinie features`)."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from clinie.labels.project_labels import load_project_labels
from clinie.learning.corpus import Corpus
from clinie.learning.published.features import FeatureSpec, PassageVectorizer
from clinie.learning.published.options import PublishedOptions
from clinie.learning.published.preprocessing import FIRST_WORD_ID, PassageTokenizer
from clinie.learning.serialization import to_dense

_STUDY_CODE_COLUMN = "study_code"
_DEFAULT_MAX_NGRAM = 3


class FeatureExportTable(NamedTuple):
    name: str
    columns: list[str]
    rows: Iterable[Sequence[object]]


def iter_feature_tables(corpus: Corpus, options: PublishedOptions, seed: int) -> Iterator[FeatureExportTable]:
    """Yield the tables, with features fitted on all records, labelled or not."""
    labels, reader = load_project_labels(corpus.project, corpus.searcher.catalog), PassageTokenizer.from_corpus(corpus)
    study_codes, ngrams = corpus.sort_study_codes(corpus.index.by_study_code), options.ngrams or _DEFAULT_MAX_NGRAM
    views = [FeatureSpec((kind,), ngrams) for kind in options.features or ("tfidf", "word2vec")]
    features = PassageVectorizer.fit(corpus, study_codes, [label.key.name for label in labels], views, options, seed)
    batch = reader.build_batch(
        [reader.encode_record(corpus, study_code) for study_code in study_codes], features.vocabulary
    )
    for view, matrix in [(view, to_dense(features.transform(view, batch, corpus.jobs))) for view in views]:
        columns = features.get_feature_names(view.feature_types[0], ngrams)
        yield FeatureExportTable(
            view.feature_types[0], [_STUDY_CODE_COLUMN, *columns], _label_rows(study_codes, matrix[:, : len(columns)])
        )
        if view.feature_types == ("word2vec",):
            vectors = features.arrays["vectors"][FIRST_WORD_ID:]
            yield FeatureExportTable("word_vectors", ["word", *columns], _label_rows(features.vocabulary, vectors))
    if labels:
        rows = (
            [
                study_code,
                *(int(study_code in label.positives) if study_code in label.labelled else None for label in labels),
            ]
            for study_code in study_codes
        )
        yield FeatureExportTable(
            "labels", [_STUDY_CODE_COLUMN, *(f"{label.key.category}:{label.key.name}" for label in labels)], rows
        )


def _label_rows(row_names: Sequence[str], matrix: Iterable[Iterable[float]]) -> Iterator[list[object]]:
    return ([name, *(round(float(value), 6) for value in row)] for name, row in zip(row_names, matrix, strict=True))
