"""Features of a pair's evidence that do not depend on training labels."""

import math
from collections.abc import Sequence

from clinie.annotators.assertion_status import AssertionStatus
from clinie.learning.default.pairs import LabelMention, LabelRecordPair
from clinie.search.index import RECORD_SHIFT
from clinie.search.medication_attributes import find_attributed_drug, find_other_drugs
from clinie.search.mentions import Mention
from clinie.search.searcher import Searcher
from clinie.terminology.concept_tables import SYNONYM_WEIGHT

_MAX_ANALYZED_MENTIONS = 6


def extract_pair_features(
    pair: LabelRecordPair, confident_pairs: Sequence[LabelRecordPair], searcher: Searcher
) -> list[float]:
    """Return the features of `pair`. `confident_pairs` are those in its record of its type (drug or non-drug)."""
    related = pair.related[0] if pair.related else None
    return [
        pair.untrained_probability,
        math.log(searcher.index.records[pair.record].word_count + 1),
        len(confident_pairs),
        *(_extract_semantic_features(pair.semantic_mentions) if pair.semantic_mentions else [0.0] * 7),
        *(_extract_best_mention_features(pair.mentions[0]) if pair.mentions else [0.0] * 12),
        *(_extract_aggregate_features(pair, confident_pairs, searcher) if pair.mentions else [0.0] * 13),
        *([pair.partial_match[0], pair.partial_match[1].assertion.probability] if pair.partial_match else [0.0] * 2),
        *(
            [related.similarity, related.mention.assertion.probability, related.margin, len(related.competitors)]
            if related
            else [0.0] * 4
        ),
    ]


def _extract_best_mention_features(label_mention: LabelMention) -> list[float]:
    mention = label_mention.mention
    return [
        label_mention.similarity,
        mention.alias.weight,
        mention.match_quality.value,
        mention.is_misspelled,
        mention.alias.relation == "narrower",
        mention.alias.exact_case,
        len(mention.alias.stems),
        mention.assertion.probability,
        len(mention.tokens.words),
        label_mention.is_nested,
        label_mention.margin,
        len(label_mention.competitors),
    ]


def _extract_semantic_features(label_mentions: Sequence[LabelMention]) -> list[float]:
    nearest = label_mentions[0]
    most_distinctive = max(
        label_mentions, key=lambda label_mention: label_mention.similarity + min(label_mention.margin, 0.1)
    )
    return [
        nearest.similarity,
        nearest.margin,
        nearest.mention.assertion.probability,
        len(nearest.mention.alias.stems),
        most_distinctive.similarity + min(most_distinctive.margin, 0.1),
        len(
            {
                competitor.label
                for competitor in most_distinctive.competitors
                if competitor.similarity > most_distinctive.similarity
            }
        ),
        sum(label_mention.similarity for label_mention in label_mentions),
    ]


def _extract_aggregate_features(
    pair: LabelRecordPair, confident_pairs: Sequence[LabelRecordPair], searcher: Searcher
) -> list[float]:
    mentions = [label_mention.mention for label_mention in pair.mentions]
    primary_mentions = [label_mention.mention for label_mention in pair.unambiguous_mentions] or mentions[:1]
    first_sentence_id = min(mention.sentence.id for mention in primary_mentions)
    analyzed_mentions = primary_mentions[:_MAX_ANALYZED_MENTIONS]
    drugs = [find_other_drugs(mention, searcher) for mention in analyzed_mentions]
    standalone_mentions = [mention for mention in analyzed_mentions if not _is_part_of_longer_name(mention, searcher)]
    return [
        len(mentions),
        len(pair.unambiguous_mentions),
        sum(mention.is_affirmed for mention in mentions),
        sum(label_mention.similarity > 1 for label_mention in pair.unambiguous_mentions),
        sum(mention.assertion.status is AssertionStatus.DENIED for mention in mentions) / len(mentions),
        first_sentence_id - (pair.record << RECORD_SHIFT),
        (max(mention.sentence.id for mention in primary_mentions) - first_sentence_id),
        len(pair.unambiguous_mentions)
        / (1 + max((len(other.unambiguous_mentions) for other in confident_pairs), default=0)),
        sum(
            any(label_mention.mention.sentence.id < first_sentence_id for label_mention in other.unambiguous_mentions)
            for other in confident_pairs
        ),
        sum(map(bool, drugs)),
        sum(
            bool(find_attributed_drug(mention, nearby_drugs, searcher))
            for mention, nearby_drugs in zip(analyzed_mentions, drugs, strict=True)
        ),
        len(standalone_mentions) / len(analyzed_mentions),
        max((mention.strength for mention in standalone_mentions), default=0),
    ]


def _is_part_of_longer_name(mention: Mention, searcher: Searcher) -> bool:
    """Detect cases like `arthritis` in `rheumatoid arthritis`, whether or not the longer name is a label."""
    stems, start, end = mention.tokens.stems, mention.start, mention.end
    before = [stem for stem in stems[max(0, start - 4) : start] if stem != "-"]
    after = [stem for stem in stems[end : end + 4] if stem != "-"]
    mention_stems = [stem for stem in stems[start:end] if stem[0].isalnum() and stem not in searcher.stems.stop_stems]
    for extension in before[-1:], before[-2:], after[:1], after[:2], before[-1:] + after[:1]:
        if extension and all(stem[0].isalnum() and stem not in searcher.stems.stop_stems for stem in extension):
            entries = searcher.catalog.get_alias_entries(" ".join(sorted(mention_stems + extension)))
            concepts = {entry.concept_key for entry in entries if entry.weight >= SYNONYM_WEIGHT}
            if concepts and concepts.isdisjoint(
                entry.concept_key for entry in searcher.catalog.get_alias_entries(" ".join(sorted(mention_stems)))
            ):
                return True
    return False
