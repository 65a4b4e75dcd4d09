"""A patient's medications, conditions and events by date."""

import datetime
from collections import defaultdict
from collections.abc import Sequence

from clinie.labels.decision_log import DecisionLog
from clinie.labels.label import Label
from clinie.labels.merging import normalize_label_name
from clinie.learning.corpus import resolve_label_term
from clinie.query.evidence_rows import EVIDENCE_COLUMNS, AnswerRowBuilder
from clinie.query.record_mentions import find_record_mentions
from clinie.search.searcher import Searcher

TIMELINE_COLUMNS = ["date", "category", "concept", *(column for column in EVIDENCE_COLUMNS if column != "date")]


def build_timeline_rows(
    searcher: Searcher,
    row_builder: AnswerRowBuilder,
    record: int,
    labels: Sequence[Label] = (),
    decision_log: DecisionLog | None = None,
    *,
    negatives: bool = False,
) -> list[dict[str, object]]:
    """Return a row for each date, concept and distinct status, action, dose or attribution. Undated rows are last."""
    stems = set(searcher.index.get_record_stems(record))
    candidate_keys = (
        label.key for label in labels if stems.issuperset(searcher.stems.get_content_stems(label.key.name))
    )
    custom_terms = [term for key in candidate_keys if not (term := resolve_label_term(searcher, key)).concepts]
    rejected_names = (
        _get_rejected_names(searcher, decision_log, searcher.index.records[record].study_code)
        if decision_log
        else set()
    )
    rows_by_day: dict[tuple[datetime.date, str, str], dict[tuple[str, ...], dict[str, object]]] = {}
    for evidence in find_record_mentions(searcher, record, custom_terms):
        is_rejected = (
            bool(rejected_names) and normalize_label_name(searcher.catalog, evidence.term.text) in rejected_names
        )
        if negatives or (evidence.mention.is_affirmed and not is_rejected):
            row, term = row_builder.build_evidence_row(evidence), evidence.term
            row["status"] = "rejected" if is_rejected else row["status"]
            rows_by_detail = rows_by_day.setdefault((row["date"] or datetime.date.max, term.category, term.text), {})
            detail_key = row["status"], row["action"], row["dose"], row["blamed"]
            rows_by_detail.setdefault(detail_key, {"category": term.category, "concept": term.text, **row})
    timeline = []
    for _, rows_by_detail in sorted(rows_by_day.items()):
        detailed_statuses = {detail_key[0] for detail_key in rows_by_detail if any(detail_key[1:])}
        timeline += [
            row
            for detail_key, row in rows_by_detail.items()
            if any(detail_key[1:]) or detail_key[0] not in detailed_statuses
        ]
    return timeline


def _get_rejected_names(searcher: Searcher, decision_log: DecisionLog, study_code: str) -> set[str]:
    """Return the normalized names of the labels and concepts that reviewers rejected for `study_code`."""
    names_by_answer: dict[bool | None, set[str]] = defaultdict(set)
    for key, cases in decision_log.cases.items():
        if study_code in cases:
            names = key.name, *resolve_label_term(searcher, key).concepts
            names_by_answer[cases[study_code].answer] |= {
                normalize_label_name(searcher.catalog, name) for name in names
            }
    return names_by_answer[False] - names_by_answer[True]
