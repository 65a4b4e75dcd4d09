"""A lower confidence bound on recall, from a random sample of the predicted negatives."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence, Set
from itertools import takewhile
from typing import NamedTuple

CONFIDENCE = 0.95


class RecallEstimate(NamedTuple):
    pool: int
    read: int
    hits: int
    """The number of sampled records that were positive or unsure."""
    found: int
    """The number of confirmed positives."""
    most_missed: int
    recall: float | None
    """The lower bound. None until there is a confirmed positive."""
    more: int | None
    """Further reviews needed to reach the target recall if all are negative. None if the target is unreachable."""
    outside: list[str]
    """Unreviewed records that became predicted negatives after the sample was drawn. All count as missed."""


def compute_positives_upper_bound(
    population_size: int, sample_size: int, hit_count: int, search_range: range | None = None
) -> int:
    """Return an upper bound on the population's positives, given `hit_count` in a random sample of `sample_size`.

    Reviewers stop when the bound is good enough, which invalidates a plain hypergeometric bound. Alpha is therefore
    spent over the hit counts in fractions 1/2, 1/6, 1/12 and so on, so the bound holds under optional stopping.
    Only the totals in `search_range` are tested, so a bound outside it is clipped to it.
    """
    from scipy.stats import hypergeom

    alpha = (1 - CONFIDENCE) / ((hit_count + 1) * (hit_count + 2))
    search_range = search_range or range(population_size + 1)
    totals = range(max(search_range.start, hit_count) + 1, min(search_range.stop, population_size + 1))
    plausible_count = bisect_left(
        totals, True, key=lambda total: hypergeom.cdf(hit_count, population_size, total, sample_size) <= alpha
    )
    return totals.start - 1 + plausible_count


def estimate_recall(
    sample_order: Sequence[str], answers: Mapping[str, bool | None], predicted_negatives: Set[str], target_recall: float
) -> RecallEstimate:
    """Estimate recall from all human `answers` (None means unsure) and the current `predicted_negatives`.

    Only the fully reviewed prefix of `sample_order` is the sample, so skipping a hard record cannot bias it.
    """
    sample = list(takewhile(answers.__contains__, sample_order))
    hit_count = sum(answers[study_code] is not False for study_code in sample)
    confirmed_count = sum(map(bool, answers.values()))
    confirmed_in_population = sum(bool(answers.get(study_code)) for study_code in sample_order)
    unsure_in_population = sum(answers.get(study_code, False) is None for study_code in sample_order)
    uncovered = predicted_negatives - set(sample_order)
    unreviewed_uncovered = sorted(study_code for study_code in uncovered if study_code not in answers)
    unsure_uncovered = sum(answers.get(study_code, False) is None for study_code in uncovered)
    unreviewed_indices = [index for index, study_code in enumerate(sample_order) if study_code not in answers]

    def compute_max_missed(additional_count: int, search_range: range | None = None) -> int:
        sample_size = (
            unreviewed_indices[additional_count] if additional_count < len(unreviewed_indices) else len(sample_order)
        )
        later_hits = sum(
            answers.get(study_code, False) is not False for study_code in sample_order[len(sample) : sample_size]
        )
        missed_in_population = (
            compute_positives_upper_bound(len(sample_order), sample_size, hit_count + later_hits, search_range)
            - confirmed_in_population
        )
        return (
            min(
                max(missed_in_population, unsure_in_population),
                unsure_in_population + len(unreviewed_indices) - additional_count,
            )
            + unsure_uncovered
        )

    max_missed = compute_max_missed(0) + len(unreviewed_uncovered)
    if not confirmed_count:
        return RecallEstimate(
            len(sample_order), len(sample), hit_count, 0, max_missed, None, None, unreviewed_uncovered
        )
    # Whether `target_recall` is reached depends only on the totals near this one, which saves a nested bisection.
    allowed_total = int(confirmed_count / target_recall) - confirmed_count - unsure_uncovered + confirmed_in_population
    search_range = range(allowed_total - 1, allowed_total + 3)
    additional_count = bisect_left(
        range(len(unreviewed_indices) + 1),
        True,
        key=lambda count: (
            confirmed_count / (confirmed_count + compute_max_missed(count, search_range)) >= target_recall
        ),
    )
    recall = confirmed_count / (confirmed_count + max_missed)
    remaining_count = (
        0
        if recall >= target_recall
        else additional_count + len(unreviewed_uncovered)
        if additional_count <= len(unreviewed_indices)
        else None
    )
    return RecallEstimate(
        len(sample_order),
        len(sample),
        hit_count,
        confirmed_count,
        max_missed,
        recall,
        remaining_count,
        unreviewed_uncovered,
    )
