"""A record's answer with its source, and the Boolean operators on answers."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, get_args

from clinie.search.mentions import POSITIVE_THRESHOLD

AnswerSource = Literal["text", "model", "label", "review"]
"""In ascending order of precedence."""
_PRECEDENCE = {source: rank for rank, source in enumerate(get_args(AnswerSource))}


class Decision(NamedTuple):
    is_positive: bool
    probability: float
    source: AnswerSource

    @classmethod
    def from_text(cls, probability: float) -> Decision:
        return cls(probability >= POSITIVE_THRESHOLD, probability, "text")

    @property
    def is_human(self) -> bool:
        return self.source in ("label", "review")

    def __invert__(self) -> Decision:
        return Decision(not self.is_positive, 1 - self.probability, self.source)


def combine_any(decisions: Iterable[Decision]) -> Decision:
    """Return the disjunction. A yes has its strongest source; a no needs every operand, so it has the weakest."""
    operands = list(decisions)
    if len(operands) == 1:
        return operands[0]
    positives = [decision for decision in operands if decision.is_positive]
    _, probabilities, sources = zip(*(positives or operands), strict=True)
    return Decision(
        bool(positives), max(probabilities), (max if positives else min)(sources, key=_PRECEDENCE.__getitem__)
    )


def combine_all(decisions: Iterable[Decision]) -> Decision:
    operands = list(decisions)
    return operands[0] if len(operands) == 1 else ~combine_any(~decision for decision in operands)
