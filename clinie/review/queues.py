"""Select and order the records that one reviewer sees."""

import secrets
from functools import cached_property, lru_cache

from clinie.common.errors import InputError
from clinie.labels.label import LabelKey, compute_digest
from clinie.labels.recall_estimation import RecallEstimate
from clinie.query.answer_resolver import AnswerResolver, parse_label_expression
from clinie.query.negative_sample import get_sample
from clinie.review.label_matches import find_label_matches
from clinie.review.ranking import RecordTermMatrix, ReviewRanker
from clinie.storage.review_store import ReviewEvent


class ReviewQueues:
    def __init__(self, resolver: AnswerResolver, reviewer: str) -> None:
        self._resolver, self._reviewer = resolver, reviewer
        self._get_ranker = lru_cache(16)(self._create_ranker)

    @cached_property
    def term_matrix(self) -> RecordTermMatrix:
        return RecordTermMatrix(self._resolver.corpus.index)

    def _create_ranker(self, key: LabelKey) -> ReviewRanker:
        resolver = self._resolver
        probabilities = {study_code: score.probability for study_code, score in resolver.get_scores(key).items()}
        return ReviewRanker(
            self.term_matrix,
            find_label_matches(resolver, key),
            probabilities if resolver.has_model(key) or parse_label_expression(key) else None,
        )

    def build_queues(self, key: LabelKey, estimate: RecallEstimate | None) -> dict[str, list[str]]:
        resolver, reviewer = self._resolver, self._reviewer
        cases = {
            study_code: case
            for study_code, case in resolver.labels.decision_log.cases.get(key, {}).items()
            if study_code in resolver.records
        }
        answers = resolver.get_human_answers(key)
        ranked = self._get_ranker(key).rank_records(
            {study_code: answer for study_code, answer in answers.items() if answer is not None}
        )
        predicted_codes = resolver.get_predicted_positives(key)
        reviewed_codes = [
            study_code
            for study_code in reversed(cases)
            if any(event.reviewer == reviewer for event in cases[study_code].events)
        ]
        second_review_codes = [
            study_code
            for study_code, case in cases.items()
            if len(case.blinded_answers) == 1 and reviewer not in case.blinded_answers
        ]
        return {
            # Records that a sheet has already answered come last.
            "ranked": sorted(
                (study_code for study_code in ranked if study_code not in cases),
                key=lambda study_code: (study_code in answers, study_code not in predicted_codes),
            ),
            "sample": [
                study_code
                for study_code in (*estimate.outside, *get_sample(resolver, key))
                if study_code not in answers
            ]
            if estimate
            else [],
            # Hash order, because the first reviewer's order would reveal their answers.
            "second": sorted(second_review_codes, key=lambda study_code: compute_digest([study_code, *key])),
            "disagreements": [study_code for study_code, case in cases.items() if case.is_disputed],
            "mine": sorted(reviewed_codes, key=lambda study_code: cases[study_code].answer is not None),
        }

    def draw_sample(self, key: LabelKey, estimate: RecallEstimate | None) -> ReviewEvent:
        """Draw a random sample. Redraw only if `estimate` has uncovered records: free resampling voids the bound."""
        resolver = self._resolver
        if estimate and not estimate.outside:
            raise InputError("This label's sample still covers every predicted negative. Continue reviewing it.")
        population = list(
            resolver.records.keys() - resolver.get_predicted_positives(key) - resolver.get_human_answers(key).keys()
        )
        secrets.SystemRandom().shuffle(population)
        return ReviewEvent(
            reviewer=self._reviewer,
            action="draw",
            category=key.category,
            label=key.name,
            sampled_study_codes=tuple(population),
        )
