"""Evaluate, train and apply outcome models (`clinie outcome`)."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from zipfile import BadZipFile

import msgspec
import numpy as np

from clinie import __version__
from clinie.common.errors import InputError, MissingPrerequisiteError
from clinie.common.messages import format_count, format_truncated_list
from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.learning.corpus import Corpus
from clinie.outcomes.cohort import MIN_CLASS_SIZE, build_cohort
from clinie.outcomes.evaluation import HORIZONS, HorizonDataset, OutcomeSplitStrategy
from clinie.outcomes.explanation import select_evidence_sentences
from clinie.outcomes.models import OutcomeTrainingConfig, PlattCalibration, load_outcome_method
from clinie.outcomes.notes import PatientNotes, WordIdMap
from clinie.outcomes.outcome_table import read_outcomes
from clinie.outcomes.report import OutcomeResult, compute_group_results
from clinie.outcomes.windows import ObservationWindow, has_enough_text
from clinie.reading.settings import ReadingSettings
from clinie.storage.outcome_store import OutcomeModelMetadata, OutcomeStore
from clinie.storage.record_id_map import RecordIdMap

FORECAST_COLUMNS = [
    *("record_id", "horizon", "probability", "positive", "evidence", "document", "page", "date"),
    *("more_evidence", "cutoff", "model", "unread_pages"),
]


class OutcomeStudy:
    def __init__(
        self,
        corpus: Corpus,
        path: Path,
        group_columns: Sequence[str] = (),
        same_day: bool = False,
        progress: ProgressReporter = ignore_progress,
    ) -> None:
        project, self._same_day, self._progress = corpus.project, same_day, progress
        if not project.has_private_store:
            raise InputError("Without private/, real outcome dates cannot be aligned with the notes' shifted dates.")
        table_outcomes = read_outcomes(
            path, RecordIdMap(project), group_columns, project.get_settings(ReadingSettings).explicit_date_order
        )
        outcomes_by_code = {outcome.study_code: outcome for outcome in table_outcomes}
        self._notes = PatientNotes(corpus, corpus.sort_study_codes(outcomes_by_code), progress)
        outcomes = [outcomes_by_code[study_code] for study_code in self._notes.study_codes]
        self._cohort = cohort = build_cohort(self._notes, outcomes, path)
        self._groups = {
            column: [outcomes[patient_index].groups[column_index] for patient_index in cohort.patients]
            for column_index, column in enumerate(group_columns)
        }
        case_count = int(cohort.is_case.sum())
        exclusions = {
            format_count(self._notes.undated_page_count, "undated page"): self._notes.undated_page_count,
            f"{format_count(cohort.without_notes_count, 'patient')} with no dated note": cohort.without_notes_count,
            f"{format_count(cohort.unmatched_count, 'control')} whose notes end too soon to match a "
            f"case": cohort.unmatched_count,
        }
        self.notes = [
            f"{format_count(case_count, 'case')} and {format_count(len(cohort.patients) - case_count, 'control')}."
        ]
        if any(exclusions.values()):
            self.notes.append(
                f"Left out: {'; '.join(text for text, excluded_count in exclusions.items() if excluded_count)}."
            )

    def _iter_horizons(self, requested_days: Sequence[int], description: str) -> Iterator[HorizonDataset]:
        """Yield the horizons. One with too few patients is skipped, or is an error if in `requested_days`."""
        horizons = [
            HorizonDataset(self._notes, self._cohort, days, self._same_day)
            for days in sorted({*requested_days}) or HORIZONS
        ]
        if insufficient_days := [str(horizon.days) for horizon in horizons if not horizon.has_enough_patients]:
            problem = (
                f"Fewer than {MIN_CLASS_SIZE} cases or controls have notes "
                f"{format_truncated_list(insufficient_days, 9)} days before the outcome."
            )
            if requested_days or len(insufficient_days) == len(horizons):
                raise InputError(f"{problem} Choose a shorter --horizon.")
            self.notes.append(f"{problem} Those horizons were skipped.")
        horizons = [horizon for horizon in reversed(horizons) if horizon.has_enough_patients]
        for _ in self._progress(range(len(horizons)), description, len(horizons)):
            yield horizons.pop()  # Popped so that its features are freed after use.

    def evaluate(
        self,
        horizons: Sequence[int],
        histories: Sequence[str],
        configs: Sequence[OutcomeTrainingConfig],
        splitting: OutcomeSplitStrategy,
    ) -> Iterator[OutcomeResult]:
        for horizon in self._iter_horizons(horizons, "Testing horizons"):
            for history in histories:
                for config in configs:
                    yield from compute_group_results(horizon.evaluate(history, config, splitting), self._groups)

    def train(
        self, horizons: Sequence[int], history: str, config: OutcomeTrainingConfig
    ) -> Iterator[OutcomeModelMetadata]:
        """Train and store a model for each horizon. The caller must hold the project's write lock."""
        store = OutcomeStore(self._notes.corpus.project)
        for horizon in self._iter_horizons(horizons, "Training horizons"):
            scorer, calibration, days = horizon.fit(history, config, np.arange(len(horizon.targets)))
            case_count, settings = int(horizon.targets.sum()), asdict(config) | {"jobs": None}
            class_counts = case_count, len(horizon.targets) - case_count
            model = OutcomeModelMetadata(
                horizon.days, history, days, settings, msgspec.to_builtins(calibration), *class_counts, __version__
            )
            store.add(model, scorer.save)
            yield model


class OutcomeForecaster:
    def __init__(
        self,
        corpus: Corpus,
        horizons: Sequence[int] = (),
        as_of: datetime.date | None = None,
        progress: ProgressReporter = ignore_progress,
    ) -> None:
        """Use each record's notes up to `as_of`, or up to its last note if None."""
        self._index, self._store = corpus.index, OutcomeStore(corpus.project)
        self._record_id_map = RecordIdMap(corpus.project)
        self._models = [model for model in self._store.read() if model.horizon in horizons or not horizons]
        if (missing := {*horizons} - {model.horizon for model in self._models}) or not self._models:
            horizon = f" --horizon {min(missing)}" if missing else ""
            raise MissingPrerequisiteError("There is no such outcome model", f"outcome train FILE{horizon}")
        if as_of and not corpus.project.has_private_store:
            raise InputError("Without private/, dates are shifted, so --as-of cannot be applied. Omit it.")
        study_codes = list(self._record_id_map.records)
        self._notes = notes = PatientNotes(corpus, study_codes, progress)
        patient_indices = np.flatnonzero(np.diff(notes.page_starts))
        date_offsets = np.array(
            [self._record_id_map.records[study_codes[patient_index]].date_offset for patient_index in patient_indices],
            np.int64,
        )
        cutoffs = as_of.toordinal() + date_offsets if as_of else notes.days[notes.page_starts[patient_indices + 1] - 1]
        has_text = has_enough_text(notes, patient_indices, cutoffs)
        self._patients, self._cutoffs = patient_indices[has_text], cutoffs[has_text]
        self.records_without_text = sorted(
            map(
                self._record_id_map.get_record_id,
                {*study_codes} - {study_codes[patient_index] for patient_index in self._patients},
            )
        )
        self.undated_page_count = notes.undated_page_count

    def iter_rows(self) -> Iterator[dict[str, object]]:
        """Yield each horizon's rows in descending order of probability."""
        word_ids, all_rows = WordIdMap(self._notes.vocabulary), np.arange(len(self._patients))
        get_window = cache(partial(ObservationWindow, self._notes, self._patients, self._cutoffs))
        for model in self._models if len(all_rows) else ():
            window = get_window(model.days)
            try:
                scorer = load_outcome_method(model.training_options["model"]).load(
                    self._store.get_model_directory(model)
                )
            except OSError, ValueError, KeyError, BadZipFile:
                raise InputError(
                    f"{self._store.get_model_directory(model)} is damaged. Run `clinie outcome train` again."
                ) from None
            calibration = PlattCalibration(**model.calibration)
            probabilities = calibration.to_probabilities(scorer.compute_scores(window, all_rows))
            for row_index in np.argsort(-probabilities, kind="stable").tolist():
                study_code = self._notes.study_codes[self._patients[row_index]]
                supporting_sentences = select_evidence_sentences(
                    window, row_index, scorer.compute_attributions(window, row_index), word_ids
                )
                top_sentence = supporting_sentences[0] if supporting_sentences else None
                location = top_sentence and self._index.get_page_location(top_sentence.page)
                yield {
                    "record_id": self._record_id_map.get_record_id(study_code),
                    "horizon": model.horizon,
                    "probability": round(float(probabilities[row_index]), 3),
                    "positive": int(probabilities[row_index] >= calibration.threshold),
                    "evidence": " ".join(top_sentence.text.split()) if top_sentence else "",
                    "document": self._record_id_map.get_document_name(location.document) if location else "",
                    "page": location and location.page,
                    "date": location and self._record_id_map.restore_date(study_code, location.date),
                    "more_evidence": " | ".join(
                        " ".join(sentence.text.split()) for sentence in supporting_sentences[1:]
                    ),
                    "cutoff": self._record_id_map.restore_date(
                        study_code, datetime.date.fromordinal(self._cutoffs[row_index])
                    ),
                    "model": model.training_options["model"],
                    "unread_pages": self._index.by_study_code[study_code].unread_page_count,
                }
