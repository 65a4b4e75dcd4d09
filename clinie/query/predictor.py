"""Answer labels with the stored models (`clinie predict`)."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from clinie.common.errors import MissingPrerequisiteError
from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.labels.label import LabelKey
from clinie.labels.label_names import make_unknown_label_error
from clinie.learning.corpus import Corpus
from clinie.learning.methods import Score, Scores
from clinie.learning.scoring import ScoreFilter, iter_model_scores
from clinie.query.answer_resolver import AnswerResolver, parse_label_expression
from clinie.query.evidence_rows import EVIDENCE_COLUMNS, AnswerRow, AnswerRowBuilder
from clinie.search.query_evaluator import QueryAnswer, TermMention
from clinie.storage.record_id_map import RecordIdMap

PREDICT_COLUMNS = [
    "record_id",
    "category",
    "label",
    "probability",
    "positive",
    *EVIDENCE_COLUMNS,
    "source",
    "unread_pages",
]
_NO_EVIDENCE = Score(0.0)


class PredictRow(AnswerRow):
    category: str
    label: str


class LabelPrediction(NamedTuple):
    key: LabelKey
    answers: list[QueryAnswer]
    """Positives first, then in descending order of probability."""


class LabelPredictor:
    def __init__(self, corpus: Corpus, names: Sequence[str] = (), progress: ProgressReporter = ignore_progress) -> None:
        """Each of `names` is a trained label or an expression with operators. The default is every trained label."""
        self._resolver = resolver = AnswerResolver(corpus, progress)
        self.row_builder = AnswerRowBuilder(corpus.searcher, RecordIdMap(corpus.project))
        trained = resolver.labels.trained
        if not (trained or names):
            raise MissingPrerequisiteError("No label has been trained", "train")
        self.keys = list(dict.fromkeys(key for name in names for key in self._resolve_name(name)) or trained)
        self.stale = resolver.get_stale_models(self.keys)
        labels = [] if names else resolver.labels.build_training_labels()
        self.untrained = [label.key for label in labels if label.key not in trained]

    def _resolve_name(self, name: str) -> list[LabelKey]:
        labels, keys = self._resolver.labels, self._resolver.resolve_keys(name)
        if usable_keys := [key for key in keys if key in labels.trained or parse_label_expression(key)]:
            return usable_keys
        if keys[0] in labels.keys or not labels.trained:
            raise MissingPrerequisiteError(f'"{name}" has not been trained', f'train --label "{name}"')
        raise make_unknown_label_error(name, labels.trained, "`clinie query` answers for any term, with no training.")

    def iter_predictions(self, *, negatives: bool = False) -> Iterator[LabelPrediction]:
        """Yield each label's answers. Where a person decided, the probability is still the model's."""
        resolver = self._resolver
        human_positives = {key: resolver.get_human_positives(key) for key in self.keys}
        # Only the scores that will be printed are kept: all of a large study's do not fit in memory.
        filters = {
            key: ScoreFilter()
            if negatives
            else ScoreFilter(resolver.labels.trained[key].threshold, human_positives[key])
            for key in filter(resolver.has_model, self.keys)
        }
        scores: Scores = {key: {} if key in filters else self._get_unmodelled_scores(key) for key in self.keys}
        for key, batch_scores in iter_model_scores(
            resolver.corpus, resolver.labels, filters, resolver.records.keys(), resolver.progress
        ):
            scores[key] |= batch_scores
        for key in self.keys:
            answers = []
            for study_code in resolver.records if negatives else scores[key].keys() | human_positives[key]:
                probability, evidence = scores[key].get(study_code, _NO_EVIDENCE)
                decision = resolver.decide_answer(key, study_code, probability)._replace(probability=probability)
                if decision.is_positive or negatives:
                    if decision.source == "review" and (marks := resolver.get_marks(key, study_code)):
                        evidence = TermMention(resolver.get_term(key), marks[-1])
                    answers.append(
                        QueryAnswer(resolver.records[study_code].id, decision, [evidence] if evidence else [])
                    )
            yield LabelPrediction(key, sorted(answers, key=self.row_builder.get_sort_key))

    def _get_unmodelled_scores(self, key: LabelKey) -> dict[str, Score]:
        records = self._resolver.corpus.index.records
        return {
            records[answer.record].study_code: Score(answer.decision.probability, answer.primary_evidence)
            for answer in self._resolver.get_expression_answers(key).answers
        }

    def iter_rows(self, *, negatives: bool = False) -> Iterator[PredictRow]:
        return chain.from_iterable(map(self.iter_prediction_rows, self.iter_predictions(negatives=negatives)))

    def iter_prediction_rows(self, prediction: LabelPrediction) -> Iterator[PredictRow]:
        category, label = prediction.key
        for answer in prediction.answers:
            yield {
                "category": category,
                "label": label,
                **self.row_builder.build_answer_row(answer, answer.primary_evidence),
            }
