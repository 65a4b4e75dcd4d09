"""Inter-rater agreement."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

from clinie.labels.decision_log import ReviewCase


class ReviewerAgreement(NamedTuple):
    reviewers: tuple[str, str]
    items: int
    agreed: int
    kappa: float | None


def compute_agreements(cases: Iterable[ReviewCase]) -> list[ReviewerAgreement]:
    """Return the agreement of each pair of reviewers on blinded answers. Unsure is a separate category."""
    pairs: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
    for case in cases:
        for (first_reviewer, first_answer), (second_reviewer, second_answer) in combinations(
            sorted(case.blinded_answers.items()), 2
        ):
            pairs[first_reviewer, second_reviewer].append((first_answer, second_answer))
    return [
        ReviewerAgreement(
            reviewers,
            len(answer_pairs),
            sum(first_answer == second_answer for first_answer, second_answer in answer_pairs),
            compute_cohens_kappa(answer_pairs),
        )
        for reviewers, answer_pairs in sorted(pairs.items())
    ]


def compute_cohens_kappa(answers: Sequence[tuple[str, str]]) -> float | None:
    """Return Cohen's kappa, or None if both raters always gave the same single answer (expected agreement is 1)."""
    if len({answer for answer_pair in answers for answer in answer_pair}) < 2:
        return None
    from sklearn.metrics import cohen_kappa_score

    return float(cohen_kappa_score(*zip(*answers, strict=True)))
