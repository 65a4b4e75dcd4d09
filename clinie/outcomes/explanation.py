"""Selection of the evidence sentences for an outcome prediction."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from clinie.outcomes.models import OutcomeAttributions
from clinie.outcomes.notes import WordIdMap
from clinie.outcomes.windows import ObservationWindow
from clinie.search.index import IndexedSentence

MAX_SENTENCES = 3
_MAX_TERMS = 8


def select_evidence_sentences(
    window: ObservationWindow, row: int, attributions: OutcomeAttributions, word_id_map: WordIdMap
) -> list[IndexedSentence]:
    """Return, for the top contributing terms, the latest sentence before the cutoff that contains each."""
    notes, index = window.notes, window.notes.corpus.index
    start, end = window.starts[row], window.ends[row]
    contributions = defaultdict(float, attributions.sentences)
    if concepts := _select_top_contributions(attributions.concepts):
        mentions = notes.concept_mentions
        mention_range = slice(*np.searchsorted(mentions.pages, [start, end]))
        latest_by_column = dict(
            zip(mentions.columns[mention_range].tolist(), mentions.sentence_ids[mention_range].tolist(), strict=True)
        )
        latest_by_name = {mentions.names[column]: sentence for column, sentence in latest_by_column.items()}
        for name, contribution in concepts:
            contributions[latest_by_name[name]] += contribution
    word_ids = notes.word_ids[notes.word_starts[start] : notes.word_starts[end]]
    for term, contribution in _select_top_contributions(attributions.words):
        term_ids = [word_id_map[word] for word in term.split()]
        offsets = np.flatnonzero((word_ids == term_ids[0]) & (np.roll(word_ids, 1 - len(term_ids)) == term_ids[-1]))
        if len(offsets):
            page = np.searchsorted(notes.word_starts, notes.word_starts[start] + offsets[-1], "right") - 1
            page_sentences = index.get_page_sentences(int(notes.page_ids[page]))
            if sentence := next(
                (
                    candidate
                    for candidate in reversed(page_sentences)
                    if set(term_ids) <= set(word_id_map.encode_text(candidate.text))
                ),
                None,
            ):
                contributions[sentence.id] += contribution
    return [index.get_sentence(sentence) for sentence, _ in _select_top_contributions(contributions)[:MAX_SENTENCES]]


def _select_top_contributions[K](contributions: Mapping[K, float]) -> list[tuple[K, float]]:
    return sorted((item for item in contributions.items() if item[1] > 0), key=lambda item: -item[1])[:_MAX_TERMS]
