"""Selection of the evidence sentence for a published model's prediction."""

from collections.abc import Collection, Sequence
from functools import cache, partial

from clinie.annotators.assertion_status import Assertion, AssertionStatus
from clinie.labels.label import LabelKey
from clinie.learning.corpus import Corpus, resolve_label_term
from clinie.search.alias_matcher import MatchQuality
from clinie.search.mentions import Mention, select_best_mention
from clinie.search.query_evaluator import TermMention
from clinie.terminology.terms import Alias

_BEST_SENTENCE_ALIAS = Alias("", (), 1.0, "the model's best sentence", "learned")


class EvidenceSelector:
    def __init__(self, corpus: Corpus, keys: Sequence[LabelKey], study_codes: Collection[str]) -> None:
        self._searcher = corpus.searcher
        records = frozenset(corpus.index.by_study_code[study_code].id for study_code in study_codes)
        self._terms = [
            corpus.get_or_compute((resolve_label_term, key), partial(resolve_label_term, corpus.searcher, key))
            for key in keys
        ]
        self._mentions = [
            corpus.get_or_compute(
                (EvidenceSelector, key, records), partial(corpus.searcher.find_mentions, term, records)
            )
            for key, term in zip(keys, self._terms, strict=True)
        ]
        self._get_sentence_mention = cache(self._build_sentence_mention)

    def select_evidence(
        self, label_index: int, record: int, sentence_id: int | None, *, require_sentence: bool
    ) -> TermMention | None:
        """Return the label's best mention, else the whole sentence `sentence_id`.

        With `require_sentence`, only mentions in that sentence are considered.
        """
        mentions = self._mentions[label_index].get(record, [])
        if require_sentence and sentence_id is not None:
            mentions = [mention for mention in mentions if mention.sentence.id == sentence_id]
        if mentions:
            return TermMention(self._terms[label_index], select_best_mention(mentions))
        return (
            None
            if sentence_id is None
            else TermMention(self._terms[label_index], self._get_sentence_mention(sentence_id))
        )

    def _build_sentence_mention(self, sentence_id: int) -> Mention:
        """Return a mention spanning the sentence. No term matched in it, so its status is `possible`."""
        sentence, tokens = self._searcher.get_tokenized_sentence(sentence_id)
        return Mention(
            sentence,
            tokens,
            0,
            len(tokens.words),
            _BEST_SENTENCE_ALIAS,
            MatchQuality.SCATTERED,
            False,
            Assertion(AssertionStatus.POSSIBLE),
        )
