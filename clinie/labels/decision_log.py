"""Derive the current review answers from the event log."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property

from clinie.labels.label import Label, LabelKey
from clinie.storage.review_store import ReviewEvent, ReviewHighlight


@dataclass
class ReviewCase:
    """The review events of one record and one label."""

    events: list[ReviewEvent] = field(default_factory=list)
    """Oldest first, excluding undone events."""

    @property
    def blinded_answers(self) -> dict[str, str]:
        """Each reviewer's last answer given without seeing another reviewer's."""
        return {event.reviewer: event.action for event in self.events if event.queue != "disagreements"}

    @property
    def effective_events(self) -> list[ReviewEvent]:
        """Each reviewer's last event. An adjudication supersedes the events before it."""
        adjudication_index = max(
            (index for index, event in enumerate(self.events) if event.queue == "disagreements"), default=0
        )
        return list({event.reviewer: event for event in self.events[adjudication_index:]}.values())

    @property
    def is_disputed(self) -> bool:
        return len({event.action for event in self.effective_events}) > 1

    @cached_property
    def answer(self) -> bool | None:
        """The agreed answer, or None if reviewers are unsure or split between yes and no."""
        actions = {event.action for event in self.effective_events} - {"unsure"}
        return actions == {"yes"} if len(actions) == 1 else None

    @property
    def marks(self) -> list[ReviewHighlight]:
        return [event.highlight for event in self.events if event.highlight] if self.answer is not False else []


class DecisionLog:
    def __init__(self, events: Sequence[ReviewEvent], resolve_label_key: Callable[[str, str], LabelKey]) -> None:
        """`resolve_label_key` maps an event's category and label to the label's current key."""
        undone_ids = {event.undone_event_id for event in events}
        self.events = [event for event in events if event.action != "undo" and event.id not in undone_ids]
        self.cases: dict[LabelKey, dict[str, ReviewCase]] = {}
        self.sample_events: dict[LabelKey, list[ReviewEvent]] = {}
        self.resolve_label_key = resolve_label_key
        for event in self.events:
            key = resolve_label_key(event.category, event.label)
            if event.action == "draw":
                self.sample_events.setdefault(key, []).append(event)
            else:
                self.cases.setdefault(key, {}).setdefault(event.study_code, ReviewCase()).events.append(event)

    def get_case(self, key: LabelKey, study_code: str) -> ReviewCase | None:
        return self.cases[key].get(study_code) if key in self.cases else None

    def get_answers(self, key: LabelKey) -> dict[str, bool]:
        return {
            study_code: case.answer for study_code, case in self.cases.get(key, {}).items() if case.answer is not None
        }

    def apply_to_labels(self, labels: Mapping[LabelKey, Label], study_codes: Set[str]) -> list[Label]:
        """Override `labels` with review answers. Queues are not random samples, so added records are flagged."""
        labels_by_key = dict(labels)
        for key in self.cases:
            if answers := {
                study_code: answer for study_code, answer in self.get_answers(key).items() if study_code in study_codes
            }:
                label = labels_by_key.get(key) or Label(key, frozenset(), frozenset())
                new_codes = answers.keys() - label.labelled
                labels_by_key[key] = replace(
                    label,
                    positives=(label.positives - answers.keys())
                    | {study_code for study_code in answers if answers[study_code]},
                    labelled=label.labelled | new_codes if new_codes else label.labelled,
                    actively_sampled=new_codes or label.actively_sampled,
                )
        return [labels_by_key[key] for key in sorted(labels_by_key)]
