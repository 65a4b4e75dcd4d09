"""(label, record) pairs and their evidence, computed without using any record's label."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from clinie.labels.label import LabelKey
from clinie.learning.default.retrieval import LabelMatches, SemanticMatchesByRecord
from clinie.search.mentions import Mention, compute_record_probability
from clinie.terminology.terms import strip_qualifier
from clinie.text.stemming import fold_word

MIN_CONFIDENT_SCORE = 0.7
_NESTED_WEIGHT = 0.5
_MAX_SEMANTIC_MENTIONS = 4


@dataclass(slots=True, eq=False)
class LabelMention:
    """A mention of a label, with the overlapping mentions of competing labels."""

    label: int
    mention: Mention
    alias_key: str
    """The sorted stems of the matched alias; the key of `LabelStatistics.alias_counts`."""
    similarity: float
    """The mention's strength, plus 0.1 if its text equals the label name."""
    competitors: list[LabelMention] = field(default_factory=list)
    is_nested: bool = False
    """True if part of a longer mention of another label: `renal failure` in `acute renal failure`."""
    margin: float = 1.0
    """`similarity` minus that of the strongest competitor."""

    @property
    def ranking_score(self) -> float:
        nesting_weight = _NESTED_WEIGHT if self.is_nested else 1
        return self.similarity * nesting_weight * (0.2 + self.mention.assertion.probability) * (1 + min(self.margin, 0))


@dataclass(slots=True)
class LabelRecordPair:
    label: int
    record: int
    mentions: list[LabelMention] = field(default_factory=list)
    """Sorted by descending `ranking_score`."""
    related: list[LabelMention] = field(default_factory=list)
    unambiguous_mentions: list[LabelMention] = field(default_factory=list)
    """The high-similarity mentions that no other label matches better."""
    semantic_mentions: list[LabelMention] = field(default_factory=list)
    """Mentions of semantically similar phrases; their `similarity` is a cosine."""
    partial_match: tuple[float, Mention] | None = None
    untrained_probability: float = 0.0
    """The probability that `query` reports without a model."""

    @property
    def is_confident(self) -> bool:
        return self.untrained_probability >= MIN_CONFIDENT_SCORE


def build_pairs(
    keys: Sequence[LabelKey], matches: Iterable[LabelMatches], records: frozenset[int]
) -> dict[tuple[int, int], LabelRecordPair]:
    """Return the pairs keyed by (label index, record id)."""
    pairs: dict[tuple[int, int], LabelRecordPair] = {}
    by_sentence: dict[int, list[LabelMention]] = defaultdict(list)
    related_mentions: list[LabelMention] = []
    for label_index, label_matches in enumerate(matches):
        name = fold_word(strip_qualifier(keys[label_index].name))
        for record in records.intersection(
            [*label_matches.mentions, *label_matches.related, *label_matches.partial_matches]
        ):
            pair = pairs[label_index, record] = LabelRecordPair(
                label_index, record, partial_match=label_matches.partial_matches.get(record)
            )
            pair.untrained_probability = compute_record_probability(label_matches.mentions.get(record, ()))
            for mention in label_matches.mentions.get(record, ()):
                is_verbatim = " ".join(mention.tokens.words[mention.start : mention.end]) == name
                pair.mentions.append(
                    LabelMention(label_index, mention, _get_alias_key(mention), mention.strength + 0.1 * is_verbatim)
                )
                by_sentence[mention.sentence.id].append(pair.mentions[-1])
            pair.related = [
                LabelMention(label_index, related_mention, _get_alias_key(related_mention), related_mention.strength)
                for related_mention in label_matches.related.get(record, ())
            ]
            related_mentions += pair.related
    for label_mention in (
        *(label_mention for label_mentions in by_sentence.values() for label_mention in label_mentions),
        *related_mentions,
    ):
        _add_competitors(label_mention, by_sentence.get(label_mention.mention.sentence.id, ()), keys)
    for pair in pairs.values():
        for label_mentions in pair.mentions, pair.related:
            label_mentions.sort(
                key=lambda label_mention: (
                    -label_mention.ranking_score,
                    label_mention.mention.sentence.id,
                    label_mention.mention.start,
                )
            )
        pair.unambiguous_mentions = [
            candidate
            for candidate in pair.mentions
            if candidate.similarity >= MIN_CONFIDENT_SCORE and not candidate.is_nested and candidate.margin > -0.05
        ]
    return pairs


def add_semantic_matches(
    pairs: dict[tuple[int, int], LabelRecordPair],
    keys: Sequence[LabelKey],
    semantic_matches: Iterable[SemanticMatchesByRecord],
    records: frozenset[int],
) -> None:
    by_sentence: dict[tuple[str, int], list[LabelMention]] = defaultdict(list)
    for label_index, by_record in enumerate(semantic_matches):
        for record in records.intersection(by_record):
            ranked_matches = sorted(
                by_record[record],
                key=lambda scored_mention: (-scored_mention[0], scored_mention[1].sentence.id, scored_mention[1].start),
            )
            for cosine, mention in ranked_matches[:_MAX_SEMANTIC_MENTIONS]:
                label_mention = LabelMention(label_index, mention, "", cosine)
                (
                    pair := pairs.setdefault((label_index, record), LabelRecordPair(label_index, record))
                ).semantic_mentions.append(label_mention)
                if mention.alias.relation == "meaning":
                    pair.untrained_probability = max(pair.untrained_probability, mention.probability)
                by_sentence[keys[label_index].category, mention.sentence.id].append(label_mention)
    for label_mentions in by_sentence.values():
        for label_mention in label_mentions:
            for other in label_mentions:
                if other.label != label_mention.label and other.mention.overlaps(label_mention.mention):
                    label_mention.competitors.append(other)
                    label_mention.margin = min(label_mention.margin, label_mention.similarity - other.similarity)


def _get_alias_key(mention: Mention) -> str:
    return " ".join(sorted(mention.alias.stems))


def _add_competitors(label_mention: LabelMention, neighbours: Iterable[LabelMention], keys: Sequence[LabelKey]) -> None:
    mention = label_mention.mention
    for other in neighbours:
        other_mention = other.mention
        if other.label != label_mention.label and other_mention.overlaps(mention):
            if (
                len(other_mention.alias.stems) > len(mention.alias.stems)
                and other_mention.strength >= MIN_CONFIDENT_SCORE
            ):
                label_mention.is_nested = label_mention.is_nested or set(other_mention.alias.stems) > set(
                    mention.alias.stems
                )
            if keys[other.label].category != keys[label_mention.label].category:
                continue
            label_mention.competitors.append(other)
            if len(other_mention.alias.stems) >= len(mention.alias.stems):
                label_mention.margin = min(label_mention.margin, label_mention.similarity - other.similarity)
