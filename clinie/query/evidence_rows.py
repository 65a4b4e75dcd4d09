"""Convert mentions to output rows with the site's record ids, document names and dates."""

import datetime
import re
from typing import TypedDict, cast

from clinie.search.medication_attributes import extract_attributes
from clinie.search.query_evaluator import QueryAnswer, TermMention
from clinie.search.searcher import Searcher
from clinie.storage.record_id_map import RecordIdMap

_BULLET = re.compile(r"[-*•·=+]+ ")


class EvidenceRow(TypedDict):
    status: str
    evidence: str
    document: str
    page: int | None
    date: datetime.date | None
    match: str
    cue: str
    alias: str
    alias_source: str
    dose: str
    frequency: str
    action: str
    blamed: str


class AnswerRow(EvidenceRow):
    record_id: str
    probability: float
    positive: int
    source: str
    unread_pages: int


EVIDENCE_COLUMNS = list(EvidenceRow.__annotations__)
_EMPTY_EVIDENCE_ROW = cast(EvidenceRow, dict.fromkeys(EVIDENCE_COLUMNS, "") | {"page": None, "date": None})


class AnswerRowBuilder:
    def __init__(self, searcher: Searcher, record_id_map: RecordIdMap) -> None:
        self._searcher, self.record_id_map = searcher, record_id_map

    def get_record_id(self, record: int) -> str:
        return self.record_id_map.get_record_id(self._searcher.index.records[record].study_code)

    def get_sort_key(self, answer: QueryAnswer) -> tuple[bool, float, str]:
        """Order positives first, then by descending probability."""
        is_positive, probability, _ = answer.decision
        return not is_positive, -round(probability, 3), self.get_record_id(answer.record)

    def build_answer_row(self, answer: QueryAnswer, evidence: TermMention | None) -> AnswerRow:
        return {
            "record_id": self.get_record_id(answer.record),
            "probability": round(answer.decision.probability, 3),
            "positive": int(answer.decision.is_positive),
            **(self.build_evidence_row(evidence) if evidence else _EMPTY_EVIDENCE_ROW),
            "source": answer.decision.source,
            "unread_pages": self._searcher.index.records[answer.record].unread_page_count,
        }

    def build_evidence_row(self, evidence: TermMention) -> EvidenceRow:
        term, mention = evidence
        index = self._searcher.index
        location = index.get_page_location(mention.sentence.page)
        details = extract_attributes(mention, term.is_drug, self._searcher)
        sentence_text = " ".join(mention.sentence.text.split())
        return EvidenceRow(
            status=mention.assertion.status.value,
            evidence=sentence_text[bullet.end() :] if (bullet := _BULLET.match(sentence_text)) else sentence_text,
            document=self.record_id_map.get_document_name(location.document),
            page=location.page,
            date=self.record_id_map.restore_date(index.records[mention.record].study_code, location.date),
            match=" ".join(mention.text.split()),
            cue=" ".join(mention.assertion.cue.split()),
            alias=mention.alias.text,
            alias_source=mention.alias.source,
            dose=details.dose,
            frequency=details.frequency,
            action=details.action,
            blamed=details.attributed_drug,
        )
