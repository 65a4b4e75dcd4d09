"""Build the JSON view of one record for the review page."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from clinie.cleaning.edit_lookup import get_raw_span
from clinie.common.errors import InputError
from clinie.labels.label import LabelKey
from clinie.query.answer_resolver import AnswerResolver, parse_label_expression
from clinie.query.evidence_rows import AnswerRowBuilder
from clinie.query.timeline_rows import build_timeline_rows
from clinie.review.label_matches import find_label_matches
from clinie.search.index import get_id_range
from clinie.search.mentions import MIN_DISPLAY_STRENGTH, Mention, select_best_mention
from clinie.storage.clean_page_store import CleanPageStore
from clinie.storage.page_store import PageStore
from clinie.storage.pages import INCOMPLETE_PAGE_KINDS, CleanPage
from clinie.storage.record_id_map import RecordIdMap

JsonObject = dict[str, Any]
_MAX_EAGER_WORDS = 5000
"""A longer record's timeline and remaining mentions are fetched on request, to keep the item's latency low."""


class ReviewItemBuilder:
    def __init__(self, resolver: AnswerResolver) -> None:
        self._resolver, self._project, self._searcher = resolver, resolver.corpus.project, resolver.corpus.searcher
        self.record_id_map = RecordIdMap(self._project)
        self._page_store = PageStore(self._project) if self._project.has_private_store else None
        self.load_pages = lru_cache(4)(CleanPageStore(self._project).read)

    def get_page(self, study_code: str, page_index: int | None) -> CleanPage:
        if study_code not in self._resolver.records or not 0 <= (page_index or 0) < len(self.load_pages(study_code)):
            raise InputError("That record or page is no longer in the project. Reload this page.")
        return self.load_pages(study_code)[page_index or 0]

    def build_item(self, key: LabelKey, study_code: str, page_index: int | None, *, include_all: bool) -> JsonObject:
        self.get_page(study_code, page_index)
        record = self._resolver.records[study_code]
        is_short = record.word_count <= _MAX_EAGER_WORDS
        mentions = self._select_mentions(key, study_code, include_all=include_all or is_short)
        mention_views = [self._serialize_mention(mention) for mention in mentions]
        page_index = page_index if page_index is not None else mention_views[0]["page"] if mention_views else 0
        return self._serialize_page(
            study_code,
            page_index,
            [mention_view for mention_view in mention_views if mention_view["page"] == page_index],
        ) | {"mentions": mention_views, "short": is_short, "complete": include_all or is_short or not mention_views}

    def build_unread_page_item(self, study_code: str, page_index: int) -> JsonObject:
        """Build the item for an unreadable page, including the raw text that the reviewer corrects."""
        page = self.get_page(study_code, page_index)
        raw_pages = [
            raw_page
            for raw_page in (self._page_store.get_pages(study_code) if self._page_store else ())
            if (raw_page.document, raw_page.page) == (page.document, page.page)
        ]
        transcription_fields = {"raw": raw_pages[0].text, "reason": raw_pages[0].reason} if raw_pages else {}
        return (
            self._serialize_page(study_code, page_index, []) | {"mentions": [], "complete": True} | transcription_fields
        )

    def iter_unread_pages(self) -> Iterator[tuple[str, int]]:
        for study_code, record in sorted(self._resolver.records.items()):
            for page_index, page in enumerate(self.load_pages(study_code) if record.unread_page_count else ()):
                if page.kind in INCOMPLETE_PAGE_KINDS:
                    yield study_code, page_index

    def build_timeline(self, study_code: str) -> list[JsonObject]:
        self.get_page(study_code, 0)
        page_indices = {
            (self.record_id_map.get_document_name(page.document), page.page): index
            for index, page in enumerate(self.load_pages(study_code))
        }
        rows: list[JsonObject] = build_timeline_rows(
            self._searcher, AnswerRowBuilder(self._searcher, self.record_id_map), self._resolver.records[study_code].id
        )
        return [row | {"page": page_indices[row["document"], row["page"]]} for row in rows]

    def _select_mentions(self, key: LabelKey, study_code: str, *, include_all: bool) -> list[Mention]:
        resolver, record = self._resolver, self._resolver.records[study_code].id
        findings, score = find_label_matches(resolver, key), resolver.get_scores(key).get(study_code)
        scored_mention = score.load_mention(resolver.corpus, study_code) if score else None
        mentions_by_record = (
            self._searcher.find_mentions(findings.term, [record], exhaustive=True)
            if include_all and not parse_label_expression(key)
            else findings.mentions
        )
        record_mentions = [
            mention for mention in mentions_by_record.get(record, ()) if mention.strength >= MIN_DISPLAY_STRENGTH
        ]
        leading_mentions = (
            [scored_mention] if scored_mention else [select_best_mention(record_mentions)] if record_mentions else []
        )
        hints = [] if record_mentions else findings.related.get(record, [])[:3]
        distinct: dict[tuple[int, int], Mention] = {}
        for mention in (
            *leading_mentions,
            *sorted(record_mentions, key=lambda mention: (mention.sentence.id, mention.start)),
            *hints,
        ):
            distinct.setdefault((mention.sentence.id, mention.start), mention)
        return list(distinct.values())

    def _serialize_mention(self, mention: Mention) -> JsonObject:
        sentence, (start, end) = mention.sentence, mention.span
        location = self._searcher.index.get_page_location(sentence.page)
        study_code = self._searcher.index.records[mention.record].study_code
        return {
            "page": sentence.page - get_id_range(mention.record)[0],
            "start": sentence.start + start,
            "end": sentence.start + end,
            "parts": [sentence.text[:start][-200:], sentence.text[start:end], sentence.text[end:][:200]],
            "where": f"{self.record_id_map.get_document_name(location.document)} p. {location.page}",
            "date": self.record_id_map.restore_date(study_code, location.date),
            "status": mention.assertion.status.value,
            "affirmed": mention.is_affirmed,
            "cue": mention.assertion.cue,
            "alias": mention.alias.text,
        }

    def _serialize_page(self, study_code: str, page_index: int, mention_views: Sequence[JsonObject]) -> JsonObject:
        page = self.load_pages(study_code)[page_index]
        boxes = self._page_store.get_word_boxes(page.document, page.page) if self._page_store else None
        for mention_view in mention_views if boxes else ():
            start, end = get_raw_span(
                self._project, study_code, page.document, page.page, mention_view["start"], mention_view["end"]
            )
            mention_view["boxes"] = [
                [word.left, word.top, word.right, word.bottom]
                for word in (boxes.words if boxes else ())
                if word.start < end and word.end > start
            ]
        return {
            "code": study_code,
            "record": self.record_id_map.get_record_id(study_code),
            "unread": self._resolver.records[study_code].unread_page_count,
            "pages": len(self.load_pages(study_code)),
            "page": page_index,
            "where": f"{self.record_id_map.get_document_name(page.document)} p. {page.page}",
            "date": self.record_id_map.restore_date(study_code, page.date),
            "kind": page.kind,
            "text": page.text,
            "scan": boxes and {"document": page.document, "page": page.page, "size": [boxes.width, boxes.height]},
        }
