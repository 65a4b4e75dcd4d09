"""Each record's state for a label, and its evidence, as exports report them."""

from collections.abc import Sequence

from clinie.annotators.assertion_status import Assertion, AssertionStatus
from clinie.labels.label import LabelKey
from clinie.query.answer_resolver import AnswerResolver, parse_label_expression
from clinie.query.result_types import RecordState
from clinie.search.mentions import Mention, select_display_mention
from clinie.search.query_evaluator import TermMention


def compute_states(resolver: AnswerResolver, keys: Sequence[LabelKey]) -> dict[LabelKey, dict[str, RecordState]]:
    resolver.prefetch_text_scores(keys)
    return {
        key: dict.fromkeys(resolver.records, RecordState.NOT_MENTIONED)
        | {
            study_code: _infer_state_from_assertion(score.location.assertion)
            for study_code, score in resolver.get_text_scores(key).items()
            if score.location
        }
        | get_decided_states(resolver, key)
        for key in keys
    }


def get_decided_states(resolver: AnswerResolver, key: LabelKey) -> dict[str, RecordState]:
    """Return the states that do not depend on the status of a record's best mention."""
    states = {code: RecordState.NOT_FULLY_READ for code, record in resolver.records.items() if record.unread_page_count}
    human_answers = resolver.get_human_answers(key)
    for study_code in resolver.get_scores(key).keys() | human_answers.keys():
        decision = resolver.decide_answer(key, study_code)
        if study_code in human_answers and human_answers[study_code] is None:
            states[study_code] = RecordState.UNSURE
        elif decision.is_human:
            states[study_code] = RecordState.CONFIRMED if decision.is_positive else RecordState.REJECTED
        elif decision.is_positive:
            states[study_code] = RecordState.PREDICTED
    return states


def get_evidence(resolver: AnswerResolver, key: LabelKey, study_code: str) -> list[TermMention]:
    """Return the mentions marked in review, followed by the best detected mention of each term."""
    term, (marks, mention) = resolver.get_term(key), resolver.get_supporting_mentions(key, study_code)
    evidence = [TermMention(term, mark) for mark in marks]
    if parse_label_expression(key) and not resolver.has_model(key):
        return [*evidence, *resolver.get_expression_answer(key, study_code).evidence]
    if not mention and (text_score := resolver.get_text_scores(key).get(study_code)):
        mention = text_score.load_mention(resolver.corpus, study_code)
    return [*evidence, TermMention(term, mention)] if mention else evidence


def infer_state_from_mentions(mentions: Sequence[Mention]) -> RecordState:
    """Return the state of a non-positive record from its `mentions`."""
    best_mention = select_display_mention(mentions)
    return _infer_state_from_assertion(best_mention.assertion) if best_mention else RecordState.NOT_MENTIONED


def _infer_state_from_assertion(assertion: Assertion) -> RecordState:
    return RecordState.DENIED if assertion.status is AssertionStatus.DENIED else RecordState.ONLY_MENTIONED
