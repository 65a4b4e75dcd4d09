"""A compact disk cache of model scores, because scoring a study requires one search per label."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec

from clinie import __version__
from clinie.annotators.assertion_status import Assertion
from clinie.common.progress import ProgressReporter
from clinie.labels.label import LabelKey, compute_digest
from clinie.labels.label_set import LabelSet
from clinie.learning.corpus import Corpus
from clinie.learning.methods import DEFAULT_MODEL
from clinie.learning.scoring import ScoreFilter, iter_model_scores
from clinie.search.alias_matcher import MatchQuality
from clinie.search.index import get_id_range
from clinie.search.mentions import Mention
from clinie.storage.atomic import write_atomically
from clinie.terminology.terms import Alias


class _MentionLocation(NamedTuple):
    sentence_index: int
    """Relative to the record's first sentence."""
    start: int
    end: int
    alias: Alias
    match_quality: str
    is_misspelled: bool
    assertion: Assertion


class CachedScore(NamedTuple):
    probability: float
    location: _MentionLocation | None

    @classmethod
    def from_mention(cls, probability: float, mention: Mention | None) -> CachedScore:
        if not mention:
            return cls(probability, None)
        sentence_index = mention.sentence.id - get_id_range(mention.record)[0]
        location = _MentionLocation(
            sentence_index,
            mention.start,
            mention.end,
            mention.alias,
            mention.match_quality.name,
            mention.is_misspelled,
            mention.assertion,
        )
        return cls(probability, location)

    def load_mention(self, corpus: Corpus, study_code: str) -> Mention | None:
        if not self.location:
            return None
        sentence_index, start, end, alias, quality, is_misspelled, assertion = self.location
        sentence_and_tokens = corpus.searcher.get_tokenized_sentence(
            get_id_range(corpus.index.by_study_code[study_code].id)[0] + sentence_index
        )
        return Mention(*sentence_and_tokens, start, end, alias, MatchQuality[quality], is_misspelled, assertion)


CachedScores = dict[LabelKey, dict[str, CachedScore]]


class _ScoreCacheFile(msgspec.Struct):
    fingerprint: str
    """A digest of the models and the vocabulary."""
    digests: dict[str, str] = {}
    """The digest of each record's text at the time of scoring."""
    is_patched: bool = False
    scores: dict[LabelKey, bytes] = {}
    """Encoded separately, so that a query decodes only its own labels."""


def get_model_scores(
    corpus: Corpus, labels: LabelSet, keys: Sequence[LabelKey], progress: ProgressReporter, *, incremental: bool
) -> CachedScores:
    """Return the models' scores for at least `keys`. If `incremental`, rescore only the records that changed.

    Word frequencies and spelling variants depend on the whole study, so incremental scores can differ slightly.
    """
    digests = {study_code: record.digest for study_code, record in corpus.index.by_study_code.items()}
    runs = (f"{key} {label.run}" for key, label in labels.trained.items())
    cache = _ScoreCacheFile(compute_digest([__version__, corpus.searcher.catalog.stamp, *runs]), digests)
    with suppress(OSError, ValueError, msgspec.DecodeError):
        stored = msgspec.msgpack.decode(corpus.project.scores_path.read_bytes(), type=_ScoreCacheFile)
        is_exact = stored.digests == digests and not stored.is_patched
        if stored.fingerprint == cache.fingerprint and (incremental or is_exact):
            cache = stored
    scores: CachedScores = {}
    for key in cache.scores.keys() & keys:
        with suppress(ValueError, msgspec.DecodeError):
            scores[key] = msgspec.msgpack.decode(cache.scores[key], type=dict[str, CachedScore])
    if cache.digests == digests and scores.keys() >= {*keys}:
        return scores
    unchanged_codes = {study_code for study_code, digest in digests.items() if cache.digests.get(study_code) == digest}
    if cache.digests != digests:
        cache = _ScoreCacheFile(cache.fingerprint, digests, is_patched=True)
        scores = {key: {code: old[code] for code in unchanged_codes & old.keys()} for key, old in scores.items()}
    # The default model scores all labels of its run in order to score one, so those are cached too.
    missing_runs = {labels.trained[key].run for key in keys if key not in scores}
    joint_runs = {run for run in missing_runs if labels.models.runs[run].model == DEFAULT_MODEL}
    keys = [*keys, *(key for key, model in labels.trained.items() if model.run in joint_runs and key not in keys)]
    missing_keys = [key for key in keys if key not in scores]
    for pending_keys, study_codes in ([*scores], digests.keys() - unchanged_codes), (missing_keys, digests.keys()):
        filters = dict.fromkeys(pending_keys if study_codes else (), ScoreFilter())
        for key, batch_scores in iter_model_scores(corpus, labels, filters, study_codes, progress):
            scores.setdefault(key, {}).update(
                (study_code, CachedScore.from_mention(probability, evidence.mention if evidence else None))
                for study_code, (probability, evidence) in batch_scores.items()
            )
    scores = {key: scores.get(key, {}) for key in keys}
    cache.scores |= {key: msgspec.msgpack.encode(label_scores) for key, label_scores in scores.items()}
    with suppress(OSError):  # A read-only project has no cache.
        write_atomically(corpus.project.scores_path, msgspec.msgpack.encode(cache), durable=False)
    return scores
