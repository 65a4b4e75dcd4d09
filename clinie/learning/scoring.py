"""Score records in batches with a stored model."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from clinie.common.errors import InputError
from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.labels.label import LabelKey
from clinie.labels.label_set import LabelSet
from clinie.learning.corpus import Corpus
from clinie.learning.methods import Model, Score, Scores, load_method
from clinie.search.partitions import RecordPartition, map_partitions
from clinie.search.searcher import Searcher
from clinie.storage.model_store import ModelStore
from clinie.storage.project import Project

_TYPICAL_LABEL_COUNT = 100
"""Lower bound on the label count for batch sizing: a model also searches for the other labels it was trained on."""


class ScoreFilter(NamedTuple):
    """Keep a label's scores that are at least `min_probability`, and always those of `required_codes`."""

    min_probability: float = 0.0
    required_codes: Set[str] = frozenset()


def iter_model_scores(
    corpus: Corpus,
    labels: LabelSet,
    filters: Mapping[LabelKey, ScoreFilter],
    study_codes: Set[str],
    progress: ProgressReporter,
) -> Iterator[tuple[LabelKey, dict[str, Score]]]:
    """Score `study_codes` for each label in `filters`. A label is yielded once for each batch of records."""
    keys_by_run: dict[str, dict[LabelKey, LabelKey]] = defaultdict(dict)
    for key in filters:
        model = labels.trained[key]
        keys_by_run[model.run][LabelKey(model.category, model.name)] = key
    records = [corpus.index.by_study_code[study_code].id for study_code in study_codes]
    for run_name, keys in keys_by_run.items():
        run, directory = labels.models.runs[run_name], ModelStore(corpus.project).get_run_directory(run_name)
        batches = corpus.partition_records(records, max(len(keys), _TYPICAL_LABEL_COUNT))
        run_filters = {stored_key: filters[key] for stored_key, key in keys.items()}
        worker = partial(_score_batch, run.model, directory, run_filters, corpus.jobs if len(batches) < 2 else 0)
        jobs = 0 if "encoder" in run.options else corpus.jobs  # The encoder uses every core itself.
        results = map_partitions(corpus.project, corpus.searcher, worker, batches, jobs)
        for batch_scores in progress(results, "Predicting", len(batches)):
            yield from ((keys[stored_key], scores) for stored_key, scores in batch_scores.items())


def _score_batch(
    model: str,
    directory: Path,
    filters: Mapping[LabelKey, ScoreFilter],
    jobs: int | None,
    project: Project,
    searcher: Searcher,
    batch: RecordPartition,
) -> Scores:
    study_codes = [searcher.index.records[record].study_code for record in batch]
    scores = _load_model(model, directory).score(
        Corpus(project, searcher, jobs), list(filters), study_codes, ignore_progress
    )
    return {
        key: {
            study_code: score
            for study_code, score in scores[key].items()
            if score.probability >= min_probability or study_code in required_codes
        }
        for key, (min_probability, required_codes) in filters.items()
    }


@lru_cache(1)
def _load_model(model: str, directory: Path) -> Model:
    """Load a model. `directory` is content-addressed, so the cached result never becomes stale."""
    try:
        return load_method(model).load(directory)
    except FileNotFoundError, msgspec.DecodeError, ValueError:
        raise InputError(f"The model in {directory} is damaged. Run `clinie train` again.") from None
