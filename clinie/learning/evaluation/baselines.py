"""Baseline predictions to compare with a model: exact match, and the output of an external tool."""

import re
from collections.abc import Sequence
from pathlib import Path

from clinie.labels.label import Label, LabelKey
from clinie.labels.sheet_reader import SHEET_COLUMNS
from clinie.learning.corpus import Corpus
from clinie.learning.evaluation.splits import match_labels
from clinie.search.index import RECORD_SHIFT
from clinie.storage.record_id_map import RecordIdMap
from clinie.storage.record_id_resolver import RecordIdResolver
from clinie.tables import open_table
from clinie.tables.booleans import parse_boolean

EXACT_MATCH = "exact match"
BaselinePredictions = dict[LabelKey, dict[str, tuple[bool, float]]]
"""Maps label and study code to (is predicted positive, probability)."""


def predict_exact_match(corpus: Corpus, keys: Sequence[LabelKey]) -> BaselinePredictions:
    """Predict positive where the label name occurs in the cleaned text as whole words, ignoring case."""
    index, predictions = corpus.index, BaselinePredictions()
    for key in keys:
        pattern = re.compile(r"(?<!\w)" + r"\s+".join(map(re.escape, key.name.split())) + r"(?!\w)", re.IGNORECASE)
        slots, matched_records = [[stem] for stem in corpus.searcher.stems.stem_text(key.name)], set()
        for sentence_id in index.find_sentences(slots) if slots else ():
            if sentence_id >> RECORD_SHIFT not in matched_records and pattern.search(
                index.get_sentence(sentence_id).text
            ):
                matched_records.add(sentence_id >> RECORD_SHIFT)
        predictions[key] = {index.records[record].study_code: (True, 1.0) for record in matched_records}
    return predictions


def read_external_predictions(
    corpus: Corpus, path: Path, labels: Sequence[Label]
) -> tuple[BaselinePredictions, list[str]]:
    """Read one row per finding; unlisted pairs are negative. Also return the names that match none of `labels`."""
    record_ids, external_predictions = RecordIdResolver(RecordIdMap(corpus.project)), BaselinePredictions()
    with open_table(path, SHEET_COLUMNS | {"probability": ("score", "confidence")}, ["record_id", "label"]) as table:
        for row in filter(lambda row: row["label"], table):
            try:
                probability = float(row["probability"].replace(",", ".") or 1)
            except ValueError:
                probability = -1
            if not 0 <= probability <= 1:
                raise table.make_error(
                    row.number, f'the probability "{row["probability"]}" is not a number from 0 to 1.'
                )
            is_positive = (
                bool(parse_boolean(table, row, row["value"])) if "value" in table.column_indices else probability >= 0.5
            )
            answer = is_positive, probability if row["probability"] else float(is_positive)
            label_answers = external_predictions.setdefault(LabelKey(row["category"], row["label"]), {})
            study_code = record_ids.resolve_study_code(table, row)
            label_answers[study_code] = max(answer, label_answers.get(study_code, answer))
        record_ids.check_unknown_ids(table)
    predictions: BaselinePredictions = {label.key: {} for label in labels}
    matched_keys = match_labels(labels, list(external_predictions), corpus.searcher.catalog)
    for name, answers in external_predictions.items():
        for key in matched_keys[name]:
            predictions[key] |= {
                study_code: max(answer, predictions[key].get(study_code, answer))
                for study_code, answer in answers.items()
            }
    return predictions, sorted({name.name for name in external_predictions if not matched_keys[name]})
