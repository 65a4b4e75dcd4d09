"""The random sample of a label's predicted negatives, and the recall bound that reviewing it gives."""

from clinie.labels.label import LabelKey
from clinie.labels.recall_estimation import RecallEstimate, estimate_recall
from clinie.query.answer_resolver import AnswerResolver


def get_sample(resolver: AnswerResolver, key: LabelKey) -> list[str]:
    """Return the study codes of the last sample drawn for `key`, in review order."""
    last_events = resolver.labels.decision_log.sample_events.get(key, [])[-1:]
    return [code for event in last_events for code in event.sampled_study_codes if code in resolver.records]


def estimate_label_recall(resolver: AnswerResolver, key: LabelKey, target_recall: float) -> RecallEstimate | None:
    if key not in resolver.labels.decision_log.sample_events:
        return None
    predicted_negatives = resolver.records.keys() - resolver.get_predicted_positives(key)
    return estimate_recall(
        get_sample(resolver, key), resolver.get_human_answers(key), predicted_negatives, target_recall
    )
