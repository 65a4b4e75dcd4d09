"""Cleans one record: masks its identifiers, then corrects the spelling of the remaining text."""

import datetime
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, repeat

from clinie.cleaning.config import CleaningConfig
from clinie.cleaning.deid.detector import IdentifierDetector
from clinie.cleaning.deid.gazetteer import Gazetteer
from clinie.cleaning.deid.known_identifiers import is_distinctive_id
from clinie.cleaning.deid.mask_list_matcher import PROTECTED_KIND
from clinie.cleaning.deid.plugins import PluginRecognizer
from clinie.cleaning.deid.spans import IdentifierSpan
from clinie.cleaning.lexemes import NONE, Lexeme, LexemeCache
from clinie.cleaning.placeholders import PlaceholderMap, apply_edits, extract_distinctive_words
from clinie.cleaning.records import CleanRecord, RawRecord
from clinie.cleaning.spelling.corrector import MostFrequentCorrector, WeightedCorrector, match_case
from clinie.cleaning.spelling.lexicon import SpellingLexicon
from clinie.cleaning.tokenized_page import TokenizedPage
from clinie.storage.cleaning_store import SPELLING_EDIT_KIND, CleaningChanges, TextEdit, UnknownWords, encode_edits
from clinie.storage.mask_store import RosterEntry
from clinie.storage.pages import CleanPage

_MAX_CACHED_LEXEMES = 300_000


class RecordCleaner:
    def __init__(self, config: CleaningConfig) -> None:
        gazetteer = Gazetteer(config.language)
        # The label "Wilson disease" must not add a common name to the dictionary.
        labels = (word for word in config.label_words if gazetteer.names.get(word, "s").islower())
        self.lexemes = LexemeCache(SpellingLexicon(config.language, config.site_words, labels), gazetteer)
        plugin_recognizers = [PluginRecognizer(name, config.language) for name in config.settings.deidentifiers]
        self._masker = IdentifierDetector(
            self.lexemes, config.always_mask, config.never_mask, config.global_identifiers, plugin_recognizers
        )
        spelling_mode = config.settings.spelling
        self._corrector = (
            None
            if spelling_mode == "off"
            else (WeightedCorrector if spelling_mode == "weighted" else MostFrequentCorrector)(self.lexemes)
        )

    def clean(self, raw: RawRecord) -> CleanRecord:
        if len(self.lexemes) > _MAX_CACHED_LEXEMES:
            self.lexemes.clear()
        pages = [TokenizedPage(page.text, self.lexemes) for page in raw.pages]
        counts = Counter(chain.from_iterable(page.words for page in pages))
        record_id = raw.record.record_id
        known_identifiers = [*raw.roster, *([RosterEntry("ID", record_id)] * is_distinctive_id(record_id))]
        # Unnamed notes from a table have names such as "notes.csv #3".
        titles = {record_id, *(page.name for page in raw.pages if " #" not in page.name)}
        spans_by_page = self._masker.find_spans(pages, known_identifiers, sorted(titles))
        corrections = self._corrector.iter_corrections(pages, counts) if self._corrector else repeat({})

        placeholder_map = PlaceholderMap(raw.placeholders, (page.text for page in raw.pages))
        date_shift = datetime.timedelta(raw.record.date_offset)
        clean_pages, encoded_edits, kind_counts, changed = [], [], Counter[str](), set[Lexeme]()
        for raw_page, page, page_spans, spellings in zip(raw.pages, pages, spans_by_page, corrections, strict=False):
            edits = sorted(self._iter_edits(page, page_spans, spellings, placeholder_map, changed))
            date = raw_page.date and raw_page.date + date_shift
            clean_pages.append(
                CleanPage(raw_page.document, raw_page.page, raw_page.kind, date, apply_edits(page.text, edits))
            )
            if edits:
                encoded_edits.append((raw_page.document, raw_page.page, encode_edits(edits)))
            kind_counts.update(edit.kind for edit in edits)
        placeholders = placeholder_map.list_placeholders()
        masked_words = extract_distinctive_words(
            " ".join(placeholder.value for placeholder in placeholders if placeholder.kind != "DATE")
        )
        changes = CleaningChanges(
            placeholders, encoded_edits, masked_words, self._collect_unknown_words(set(counts), changed)
        )
        masked_count = kind_counts.total() - kind_counts[SPELLING_EDIT_KIND]
        return CleanRecord(raw.record.study_code, clean_pages, changes, masked_count, kind_counts[SPELLING_EDIT_KIND])

    def _iter_edits(
        self,
        page: TokenizedPage,
        spans: list[IdentifierSpan],
        spellings: dict[int, str],
        placeholder_map: PlaceholderMap,
        changed: set[Lexeme],
    ) -> Iterator[TextEdit]:
        covered_indexes: set[int] = set()
        for start, end, kind, _ in spans:
            first, last = page.get_word_range(start, end)
            span_indexes = range(first, last + 1)
            covered_indexes.update(span_indexes)
            if kind != PROTECTED_KIND:
                changed.update(page.words[index] for index in span_indexes)
                yield TextEdit(
                    start, page.text[start:end], placeholder_map.get_placeholder(kind, page.text[start:end]), kind
                )
        rejoined = {index for index in page.rejoined_indexes if self._corrector and page.words[index].is_ordinary}
        for index in (spellings.keys() | rejoined) - covered_indexes:
            word, start = page.words[index], page.starts[index]
            changed.add(word)
            spelling = match_case(word, spellings[index]) if index in spellings else word.text
            yield TextEdit(start, page.text[start : page.ends[index]], spelling, SPELLING_EDIT_KIND)

    def _collect_unknown_words(self, words: set[Lexeme], changed: set[Lexeme]) -> UnknownWords:
        known = self.lexemes.lexicon.words
        unknown = {word for word in words if word.case is not NONE and word.norm not in known}
        unchanged = (word for word in unknown - changed)
        return UnknownWords(
            *(" ".join(sorted({word.norm for word in group})) for group in (unknown & changed, unchanged))
        )


@lru_cache(maxsize=1)
def get_cleaner(config: CleaningConfig) -> RecordCleaner:
    """Return the cleaner for `config`, cached across a worker's batches so lexicons and lexemes are built once."""
    return RecordCleaner(config)
