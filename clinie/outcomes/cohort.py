"""Index dates: the outcome date for a case, and a date matched to a case for a control."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from clinie.common.errors import InputError
from clinie.common.messages import format_count, format_truncated_list
from clinie.learning.evaluation.metrics import BoolArray
from clinie.outcomes.notes import Int64Array, PatientNotes
from clinie.outcomes.outcome_table import PatientOutcome, make_rows_error

MIN_CLASS_SIZE = 10
_MIN_MATCH_RATE = 0.97


@dataclass(frozen=True)
class OutcomeCohort:
    patients: Int64Array
    """Patient indexes into `PatientNotes`."""
    is_case: BoolArray
    index_days: Int64Array
    real_days: Int64Array
    """Unshifted index dates, used only to split by time and never stored."""
    without_notes_count: int
    unmatched_count: int


class _CaseTimeline(NamedTuple):
    follow_up_days: int
    """Days from the first note to the last note before the outcome. A control's notes must span at least this."""
    days_to_outcome: int
    """Days from the first note to the outcome."""
    real_day: int

    @classmethod
    def from_note_days(cls, note_days: Int64Array, day: int, shift: int) -> _CaseTimeline:
        first_day = int(note_days[0])
        return cls(int(note_days[note_days < day].max(initial=first_day)) - first_day, day - first_day, day - shift)


def build_cohort(notes: PatientNotes, outcomes: Sequence[PatientOutcome], path: Path) -> OutcomeCohort:
    """Build the cohort. `outcomes` is in the order of `notes.study_codes`."""
    spans = {
        index: (int(note_days[0]), int(note_days[-1]))
        for index in range(len(outcomes))
        if len(note_days := notes.get_note_days(index))
    }
    if not spans:
        raise InputError("None of these patients has a dated note. Run `clinie import` with a date column.")
    cases = {index: day for index in spans if (day := outcomes[index].day) is not None}
    if invalid_rows := [outcomes[index].row_number for index, day in cases.items() if day < spans[index][0]]:
        raise make_rows_error(
            path, invalid_rows, "the outcome is before the patient's first note. Correct the date, or remove the row."
        )
    controls = np.array([index for index in spans if index not in cases], np.int64)
    if min(len(cases), len(controls)) < MIN_CLASS_SIZE:
        rows = (
            format_truncated_list(
                [str(row) for row in sorted(outcomes[index].row_number for index in cases)], MIN_CLASS_SIZE
            )
            or "none"
        )
        raise InputError(
            f"{path} has {format_count(len(cases), 'case')} (rows: {rows}) and "
            f"{format_count(len(controls), 'control')} with dated "
            f"notes. At least {MIN_CLASS_SIZE} of each are needed."
        )
    control_starts = np.array([spans[index][0] - outcomes[index].date_offset for index in controls.tolist()])
    control_spans = np.array([spans[index][1] - spans[index][0] for index in controls.tolist()])
    case_timelines = sorted(
        (
            _CaseTimeline.from_note_days(notes.get_note_days(index), day, outcomes[index].date_offset)
            for index, day in cases.items()
        ),
        reverse=True,
    )
    day_by_patient = cases | {
        int(controls[index]): spans[int(controls[index])][0] + days_to_outcome
        for index, days_to_outcome in _match_controls(case_timelines, control_starts, control_spans).items()
    }
    patients = np.array(sorted(day_by_patient), np.int64)
    index_days = np.array([day_by_patient[index] for index in patients.tolist()])
    shifts = np.array([outcomes[index].date_offset for index in patients.tolist()])
    is_case = np.isin(patients, list(cases))
    return OutcomeCohort(
        patients, is_case, index_days, index_days - shifts, len(outcomes) - len(spans), len(spans) - len(day_by_patient)
    )


def _match_controls(
    cases: Sequence[_CaseTimeline], control_starts: Int64Array, control_spans: Int64Array
) -> dict[int, int]:
    """Map each matched control to the days from its first note to its cutoff.

    `cases` is sorted by descending follow-up. Each case gets about the same number of controls, so record age does not
    predict the class. Controls whose follow-up is too short for that are dropped.
    """
    eligible_counts = np.array([np.count_nonzero(control_spans >= case.follow_up_days) for case in cases])
    controls_per_case = len(control_starts) / len(cases)
    while controls_per_case > 1 and _count_matches(eligible_counts, controls_per_case) < _MIN_MATCH_RATE * round(
        controls_per_case * len(cases)
    ):
        controls_per_case = max(1, controls_per_case * 0.95)
    offset_by_control: dict[int, int] = {}
    is_unmatched = np.ones(len(control_starts), bool)
    for case_index, (follow_up_days, days_to_outcome, real_day) in enumerate(cases):
        eligible_controls = np.flatnonzero(is_unmatched & (control_spans >= follow_up_days))
        nearest_in_time = eligible_controls[
            np.argsort(np.abs(control_starts[eligible_controls] + days_to_outcome - real_day), kind="stable")
        ]
        matched_controls = nearest_in_time[
            : round(controls_per_case * (case_index + 1)) - round(controls_per_case * case_index)
        ]
        is_unmatched[matched_controls] = False
        offset_by_control |= dict.fromkeys(matched_controls.tolist(), days_to_outcome)
    return offset_by_control


def _count_matches(eligible_counts: Int64Array, controls_per_case: float) -> int:
    """Return the number of matches if each case in order takes `controls_per_case` of its eligible controls."""
    match_count = 0
    for case_index, eligible_count in enumerate(eligible_counts.tolist()):
        match_count = min(
            eligible_count,
            match_count + round(controls_per_case * (case_index + 1)) - round(controls_per_case * case_index),
        )
    return match_count
