"""The assertion status of a mention, and the probability that it implies."""

from enum import StrEnum
from typing import NamedTuple


class AssertionStatus(StrEnum):
    PRESENT = "present"
    PAST = "past"
    POSSIBLE = "possible"
    CONDITIONAL = "conditional"
    SOMEONE_ELSE = "someone-else"
    ALLERGY = "allergy"
    DENIED = "denied"


_STATUS_PROBABILITIES = {
    AssertionStatus.PRESENT: 0.97,
    AssertionStatus.PAST: 0.95,
    AssertionStatus.POSSIBLE: 0.25,
    AssertionStatus.CONDITIONAL: 0.1,
    AssertionStatus.ALLERGY: 0.08,
    AssertionStatus.SOMEONE_ELSE: 0.05,
    AssertionStatus.DENIED: 0.03,
}
_HEDGED_PROBABILITY = 0.7


class Assertion(NamedTuple):
    status: AssertionStatus
    cue: str = ""
    """The words that determined the status."""
    hedged: bool = False
    """True for a clinician's belief (`likely akathisia`), False for a question (`rule out akathisia`)."""

    @property
    def probability(self) -> float:
        """The probability that the patient has or had the finding, given that the mention denotes the term."""
        return _HEDGED_PROBABILITY if self.hedged else _STATUS_PROBABILITIES[self.status]
