"""External positive examples: affirmed mentions in the supplement, or template sentences as a fallback."""

import random
import sqlite3
from collections.abc import Iterator
from functools import cache
from itertools import islice, zip_longest
from typing import override

from clinie.common.errors import MissingPrerequisiteError
from clinie.common.resources import read_lexicon_lines
from clinie.languages import Language
from clinie.learning.corpus import Corpus
from clinie.search.index import RECORD_SHIFT, SentenceIndex
from clinie.search.searcher import Searcher
from clinie.storage.supplement_store import SupplementStore
from clinie.terminology.concept_tables import SYNONYM_WEIGHT
from clinie.terminology.terms import Term, strip_qualifier
from clinie.text.stemming import get_stemmer_version

_MAX_CANDIDATES = 5000
"""Sentences evaluated per alias and source, sampled at random from those that contain the alias's words."""
_CONTEXT_SENTENCES = 2
_MAX_SAMPLED_SENTENCES = 500_000


class _SupplementIndex(SentenceIndex):
    """Adapts one source to `Searcher`. Each note is a record; there are millions, so none is held in memory."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._db, self.records, self.seed = database, {}, 0
        self.abbreviation_definitions, self._short_forms = {}, {}

    @override
    def has_stem(self, stem: str) -> bool:
        return self._db.execute("SELECT 1 FROM stems(?) LIMIT 1", (f'"{stem}"',)).fetchone() is not None

    @override
    def get_words(self, *, in_dictionary: bool) -> dict[str, str]:
        return {}

    @override
    def group_by_record(self, sentence_ids: list[int]) -> Iterator[tuple[int, list[int]]]:
        sampled_ids = random.Random(self.seed).sample(sentence_ids, min(len(sentence_ids), _MAX_CANDIDATES))
        return ((sentence >> RECORD_SHIFT, [sentence]) for sentence in sampled_ids)

    def get_context_sentences(self, sentence_id: int, radius: int) -> tuple[str, ...]:
        first_id = max(sentence_id - radius, sentence_id >> RECORD_SHIFT << RECORD_SHIFT)
        rows = self._db.execute("SELECT text FROM sentences WHERE id BETWEEN ? AND ?", (first_id, sentence_id + radius))
        return tuple(text for (text,) in rows)

    def iter_sampled_sentences(self, step: int) -> Iterator[str]:
        query = f"SELECT text FROM sentences WHERE (id >> {RECORD_SHIFT}) % ? = 0"
        return (text for (text,) in self._db.execute(query, (step,)))


class SupplementCorpus:
    def __init__(self, corpus: Corpus) -> None:
        store, self._language = SupplementStore(corpus.project), corpus.project.language
        self._sources = store.list_sources()
        stemmer, version = corpus.searcher.stems, get_stemmer_version(self._language)
        for source in self._sources:
            if source.stems != version:
                store.reindex_source(source.name, lambda text: " ".join(stemmer.stem_text(text)), version)
        self._indexes = [_SupplementIndex(store.open(source.name)) for source in self._sources]
        self._searchers = [Searcher(index, corpus.searcher.catalog) for index in self._indexes]

    @classmethod
    def from_corpus(cls, corpus: Corpus) -> SupplementCorpus:
        return corpus.get_or_compute(cls, lambda: cls(corpus))

    def require_sources(self) -> None:
        if not self._sources:
            raise MissingPrerequisiteError("There is no supplement", "supplement add FILE")

    def sample_sentences(self) -> Iterator[str]:
        """Yield the sentences of notes sampled at a fixed stride across the sources."""
        step = 1 + sum(source.sentences for source in self._sources) // _MAX_SAMPLED_SENTENCES
        return (text for index in self._indexes for text in index.iter_sampled_sentences(step))

    def find_examples(self, term: Term, max_count: int, seed: int, *, with_neighbours: bool) -> list[tuple[str, ...]]:
        """Return up to `max_count` examples of `term`, one per note, in random order and round-robin by source."""
        source_hits = (self._search_source(source_index, term, seed) for source_index in range(len(self._sources)))
        interleaved_hits = (hit for hit_group in zip_longest(*source_hits) for hit in hit_group if hit)
        return [
            index.get_context_sentences(sentence_id, _CONTEXT_SENTENCES * with_neighbours)
            for index, sentence_id in islice(interleaved_hits, max_count)
        ]

    def _search_source(self, source_index: int, term: Term, seed: int) -> Iterator[tuple[_SupplementIndex, int]]:
        index, seen_notes = self._indexes[source_index], set()
        index.seed = seed
        for mention in self._searchers[source_index].iter_mentions(term):
            if mention.is_affirmed and mention.record not in seen_notes:
                seen_notes.add(mention.record)
                yield index, mention.sentence.id


def build_template_sentences(term: Term, language: Language) -> list[tuple[str, ...]]:
    """Return the name of `term` in every template, then each of its most common synonyms in one template."""
    templates = _load_templates(language, term.is_drug)
    synonyms = [alias.text for alias in term.aliases if alias.relation == "alias" and alias.weight >= SYNONYM_WEIGHT]
    names = [strip_qualifier(term.text)] * len(templates) + synonyms
    return [(template.replace("{}", name),) for template, name in zip(templates * 2, names, strict=False)]


@cache
def _load_templates(language: Language, is_drug: bool) -> list[str]:
    rows = (line.split("\t") for line in read_lexicon_lines(language, "templates.tsv"))
    return [template for category, template in rows if (category == "medication") == is_drug]
