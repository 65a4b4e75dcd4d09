"""Semantic search for the project's phrases that are similar to a term.

Each distinct phrase is embedded once. A similar phrase becomes an alias, so its mentions are matched and classified
like those of any other alias.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.search.searcher import Searcher
from clinie.search.sentence_encoder import EmbeddingMatrix, SentenceEncoder
from clinie.storage.atomic import replace_atomically
from clinie.storage.encoder_paths import get_encoder_directory
from clinie.storage.project import Project
from clinie.terminology.terms import Alias, Term, lookup_concepts, strip_qualifier
from clinie.text.stemming import fold_word
from clinie.text.words import PLACEHOLDER_REGEX, split_words

MAX_PHRASES = 120_000
_MAX_PHRASE_WORDS = 3
_MAX_NEIGHBORS = 20
_MIN_QUERY_SIMILARITY = 0.6
_SIMILARITY_DISCOUNT = 0.2
"""A phrase's weight is its cosine minus this, so from 0.72 it can make a record positive; below, it is a hint."""
_CLAUSE_END = re.compile(rf"{PLACEHOLDER_REGEX}|[^\w\s'’-]|\s-\s|\b\d+\b")


class SemanticIndex:
    def __init__(
        self,
        searcher: Searcher,
        encoder: SentenceEncoder,
        cache_path: Path,
        progress: ProgressReporter = ignore_progress,
    ) -> None:
        self._searcher, self._encoder = searcher, encoder
        state = f"{encoder.digest} {searcher.index.content_digest}"
        cached_state, self._phrases, self._vectors = _load_cache(cache_path)
        if cached_state != state:
            rows = {phrase: row for row, phrase in enumerate(self._phrases) if cached_state.startswith(encoder.digest)}
            phrases = self._extract_phrases()
            new_phrases = [phrase for phrase in phrases if phrase not in rows]
            cached_phrases = [phrase for phrase in phrases if phrase in rows]
            blocks = [self._vectors[[rows[phrase] for phrase in cached_phrases]]] if cached_phrases else []
            blocks += (
                [encoder.encode(new_phrases, progress).astype(np.float16).astype(np.float32)] if new_phrases else []
            )
            self._phrases = cached_phrases + new_phrases
            self._vectors = np.concatenate(blocks) if blocks else self._vectors[:0]
            with replace_atomically(cache_path) as temporary_path, temporary_path.open("wb") as file:
                text = np.frombuffer("\n".join([state, *self._phrases]).encode(), np.uint8)
                np.savez(file, text=text, vectors=self._vectors.astype(np.float16))

    def find_neighbors(self, names: Sequence[str], min_similarity: float) -> Iterator[list[tuple[str, float]]]:
        """Yield, for each name, the nearest other phrases and their cosine similarities."""
        for start in range(0, len(names), 200):
            base_names = [strip_qualifier(name).lower() for name in names[start : start + 200]]
            similarities = (
                self._encoder.encode(base_names) @ self._vectors.T if self._phrases else np.zeros((len(base_names), 0))
            )
            for name, cosines in zip(base_names, similarities, strict=True):
                neighbors = [
                    (self._phrases[row], round(float(cosines[row]), 3))
                    for row in np.flatnonzero(cosines >= min_similarity)
                ]
                yield list(
                    islice(
                        self._deduplicate_neighbors(name, sorted(neighbors, key=lambda pair: (-pair[1], pair[0]))),
                        _MAX_NEIGHBORS,
                    )
                )

    def _deduplicate_neighbors(self, name: str, neighbors: Iterable[tuple[str, float]]) -> Iterator[tuple[str, float]]:
        """Skip phrases that only extend a previous one (`dizzy spells`), which would fill the result limit."""
        seen_stem_sets = [set(self._searcher.stems.get_content_stems(name))]
        for phrase, cosine in neighbors:
            stems = set(self._searcher.stems.get_content_stems(phrase))
            if not any(seen <= stems for seen in seen_stem_sets):
                seen_stem_sets.append(stems)
                yield phrase, cosine

    def find_aliases(self, term: Term, neighbors: Iterable[tuple[str, float]] | None = None) -> list[Alias]:
        """Return similar phrases as aliases, except opposites and drugs, which encoders embed close together."""
        if term.is_drug:
            return []
        if neighbors is None:
            neighbors = next(self.find_neighbors([term.text], _MIN_QUERY_SIMILARITY))
        catalog, alias_stems = self._searcher.catalog, {alias.stems for alias in term.aliases}
        term_stems = {stem for alias in term.aliases for stem in alias.stems}
        aliases = []
        for phrase, cosine in (pair for pair in neighbors if pair[1] >= _MIN_QUERY_SIMILARITY):
            stems = catalog.stems.get_content_stems(phrase)
            words = phrase.split()
            subphrases = (
                " ".join(words[token_index:end])
                for token_index in range(len(words))
                for end in range(token_index + 1, len(words) + 1)
            )
            is_other = any(
                entry.concept not in term.concepts
                for subphrase in subphrases
                for entry in lookup_concepts(catalog, subphrase)
            )
            is_broader = any(set(stems) < set(wording) for wording in alias_stems)
            is_opposite = any(stem in self._direction_stems and stem not in term_stems for stem in stems)
            if not (
                is_other or is_broader or is_opposite or any(set(wording) <= set(stems) for wording in alias_stems)
            ):
                aliases.append(
                    Alias(
                        phrase,
                        stems,
                        round(cosine - _SIMILARITY_DISCOUNT, 2),
                        f"by meaning, cosine {cosine:.2f}",
                        "meaning",
                    )
                )
        return aliases

    @cached_property
    def _direction_stems(self) -> set[str]:
        return {self._searcher.stems[word] for word in self._searcher.cues.direction}

    def _extract_phrases(self) -> list[str]:
        """Return the phrases of up to three content words, most frequent first."""
        index, stems, cues = self._searcher.index, self._searcher.stems, self._searcher.cues
        stop_stems = {*stems.stop_stems, *map(stems.__getitem__, cues.function_words | cues.transparent | cues.owned)}
        counts = Counter[str]()
        for record in index.records:
            for sentence in index.iter_sentences(record):
                for clause in _CLAUSE_END.split(sentence.text.lower()):
                    words = split_words(clause)
                    content_indexes = [
                        token_index for token_index, word in enumerate(words) if stems[word] not in stop_stems
                    ]
                    start_indexes = {
                        token_index for token_index, word in enumerate(words) if fold_word(word) in cues.leads_only
                    }
                    for start in start_indexes.union(content_indexes):
                        ends = (end for end in content_indexes if start <= end <= start + _MAX_PHRASE_WORDS)
                        counts.update(
                            " ".join(words[start : end + 1])
                            for end in ends
                            if self._is_phrase(words[start + 1 : end], stop_stems)
                        )
        return sorted(counts, key=lambda phrase: (-counts[phrase], len(phrase), phrase))[:MAX_PHRASES]

    def _is_phrase(self, inner: list[str], stop_stems: set[str]) -> bool:
        """Return whether the `inner` words join a single phrase: `loss of appetite`, not `nausea and vomiting`."""
        stems = self._searcher.stems
        content_words = [word for word in inner if stems[word] not in stems.stop_stems]
        return len(content_words) < _MAX_PHRASE_WORDS - 1 and stop_stems.isdisjoint(
            stems[word] for word in content_words
        )


def _load_cache(cache_path: Path) -> tuple[str, list[str], EmbeddingMatrix]:
    try:
        with np.load(cache_path, allow_pickle=False) as arrays:
            state, *phrases = arrays["text"].tobytes().decode().split("\n")
            return state, phrases, arrays["vectors"].astype(np.float32)
    except OSError, ValueError, KeyError, EOFError, BadZipFile:
        return "", [], np.zeros((0, 0), np.float32)


def open_semantic_index(
    project: Project, searcher: Searcher, encoder: str, progress: ProgressReporter = ignore_progress
) -> SemanticIndex:
    """Open the project's semantic index. `encoder` is a directory, or empty for the fetched encoder."""
    return SemanticIndex(
        searcher, SentenceEncoder(get_encoder_directory(project.language, encoder)), project.vectors_path, progress
    )
