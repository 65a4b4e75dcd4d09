import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from review_client import start_review_server
from scipy.stats import hypergeom
from synthetic_notes import generate_notes

from clinie.labels.agreement import compute_cohens_kappa
from clinie.labels.recall_estimation import compute_positives_upper_bound, estimate_recall


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ([("yes", "yes")] * 20 + [("yes", "no")] * 5 + [("no", "yes")] * 10 + [("no", "no")] * 15, 0.4),
        ([("yes", "yes"), ("no", "no"), ("unsure", "no")], 0.5),
        ([("yes", "no")], 0),
        ([("yes", "yes")] * 3, None),
    ],
)
def test_kappa_matches_worked_examples(answers, expected):
    assert compute_cohens_kappa(answers) == pytest.approx(expected)


@given(st.integers(0, 8), st.integers(0, 200), st.integers(1, 2000))
def test_upper_bound_is_largest_count_consistent_with_sample(hits, misses, unreviewed_count):
    reviewed_count, alpha = hits + misses, 0.05 / ((hits + 1) * (hits + 2))
    upper_bound = compute_positives_upper_bound(reviewed_count + unreviewed_count, reviewed_count, hits)
    assert hypergeom.cdf(hits, reviewed_count + unreviewed_count, upper_bound, reviewed_count) > alpha - 1e-9
    assert (
        upper_bound == hits + unreviewed_count
        or hypergeom.cdf(hits, reviewed_count + unreviewed_count, upper_bound + 1, reviewed_count) <= alpha + 1e-9
    )


def test_recall_bound_holds_under_optional_stopping():
    rng, pool, covered_count = random.Random(0), [str(index) for index in range(300)], 0
    for _ in range(200):
        missed, answers = set(rng.sample(pool, 8)), {f"found {index}": True for index in range(100)}
        while (result := estimate_recall(pool, answers, set(), 0.95)).more:
            answers |= {
                study_code: study_code in missed for study_code in pool[result.read : result.read + result.more]
            }
        covered_count += result.recall <= result.found / 108
    assert covered_count >= 190


def test_required_sample_size_is_minimal_and_ignores_skipped_records():
    pool, known_positives = [str(index) for index in range(500)], {f"found {index}": True for index in range(150)}
    required_count = estimate_recall(pool, known_positives, set(), 0.95).more
    recalls = [
        estimate_recall(pool, known_positives | dict.fromkeys(pool[:reviewed_count], False), set(), 0.95).recall
        for reviewed_count in (required_count - 1, required_count)
    ]
    assert recalls[0] < 0.95 <= recalls[1]
    assert estimate_recall(pool, known_positives | dict.fromkeys(pool[1:required_count], False), set(), 0.95).read == 0
    assert estimate_recall(pool, known_positives | dict.fromkeys(pool), set(), 0.95).more is None


def test_queue_learns_out_of_vocabulary_phrase(study):
    notes, targets = generate_notes(80)
    expected_ids = {record_id for record_id, keys in targets.items() if ("event", "code purple") in keys}
    with start_review_server(study.load(notes).root) as client:
        view, seen = client.post_action("search", text="code purple"), set()
        while not expected_ids <= seen:
            seen.add(record_id := view["item"]["record"])
            view = client.post_action("decide", view, reply="yes" if record_id in expected_ids else "no")
    assert len(seen) < len(expected_ids) + (80 - len(expected_ids)) / 2
