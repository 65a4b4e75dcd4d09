"""Notes annotated with every mention of the labels, generated in batches of records."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

from clinie.common.escaping import replace_control_characters
from clinie.labels.label import LabelKey
from clinie.query.answer_resolver import AnswerResolver, parse_label_expression
from clinie.query.record_states import get_decided_states, infer_state_from_mentions
from clinie.query.result_types import AnnotatedNote, NoteAnnotation, RecordState
from clinie.search.index import get_id_range
from clinie.search.mentions import POSITIVE_THRESHOLD, Mention
from clinie.search.partitions import RecordPartition, map_partitions, partition_records
from clinie.search.searcher import Searcher
from clinie.storage.clean_page_store import CleanPageStore
from clinie.storage.pages import CleanPage
from clinie.storage.project import Project
from clinie.storage.record_id_map import RecordIdMap
from clinie.terminology.terms import Term

_MAX_BATCH_COST = 2e9
"""Word count multiplied by label count."""
_MAX_BATCH_WORDS = 10_000_000

_PageAnnotations = dict[int, dict[tuple[int, LabelKey], NoteAnnotation]]
"""Annotations by page id, with offsets relative to the page."""


def iter_annotated_notes(
    resolver: AnswerResolver, keys: Sequence[LabelKey], record_id_map: RecordIdMap
) -> Iterator[AnnotatedNote]:
    corpus, store = resolver.corpus, CleanPageStore(resolver.corpus.project)
    resolver.prefetch_text_scores(key for key in keys if not resolver.has_model(key))
    records, decided_states = corpus.index.records, {key: get_decided_states(resolver, key) for key in keys}
    expression_keys = list(filter(parse_label_expression, keys))
    cost_per_word = max(len(keys) / _MAX_BATCH_COST, 1 / _MAX_BATCH_WORDS)
    batches = partition_records(records.values(), lambda record: record.word_count * cost_per_word, corpus.jobs)
    worker = partial(_annotate_batch, {key: resolver.get_term(key) for key in keys if key not in expression_keys})
    batch_results = zip(
        batches, map_partitions(corpus.project, corpus.searcher, worker, batches, corpus.jobs), strict=True
    )
    for batch, page_annotations in resolver.progress(batch_results, "Finding every mention", len(batches)):
        for study_code in sorted((records[record].study_code for record in batch), key=record_id_map.get_record_id):
            states = {
                key: label_states[study_code]
                for key, label_states in decided_states.items()
                if study_code in label_states
            }
            for key in expression_keys:
                mentions = [item.mention for item in resolver.get_expression_answer(key, study_code).all_evidence]
                for mention in mentions:
                    _add_annotation(
                        page_annotations, key, mention, states.get(key) or infer_state_from_mentions(mentions)
                    )
            for key, state in states.items():
                marked_mentions, scored_mention = resolver.get_supporting_mentions(key, study_code)
                for mention in filter(None, [scored_mention, *marked_mentions]):
                    _add_annotation(page_annotations, key, mention, state)
            indexed_pages = enumerate(store.read(study_code), get_id_range(resolver.records[study_code].id)[0])
            for (document, date), group in groupby(indexed_pages, lambda entry: (entry[1].document, entry[1].date)):
                pages = list(group)
                note_metadata = (
                    record_id_map.get_record_id(study_code),
                    record_id_map.get_document_name(document),
                    pages[0][1].page,
                    record_id_map.restore_date(study_code, date),
                )
                yield AnnotatedNote(*note_metadata, *_join_pages(pages, page_annotations, states))


def _annotate_batch(
    terms: dict[LabelKey, Term], _: Project, searcher: Searcher, batch: RecordPartition
) -> _PageAnnotations:
    page_annotations: _PageAnnotations = defaultdict(dict)
    for key, term in terms.items():
        for mentions in searcher.find_mentions(term, batch, exhaustive=True).values():
            state = infer_state_from_mentions(mentions)
            for mention in mentions:
                if mention.strength >= POSITIVE_THRESHOLD:
                    _add_annotation(page_annotations, key, mention, state)
    return page_annotations


def _add_annotation(page_annotations: _PageAnnotations, key: LabelKey, mention: Mention, state: RecordState) -> None:
    sentence, assertion = mention.sentence, mention.assertion
    start, end = (sentence.start + offset for offset in mention.span)
    # One term of an expression affirms it only in a record that satisfies the whole expression.
    is_affirmed = assertion.probability >= POSITIVE_THRESHOLD and (
        state in (RecordState.CONFIRMED, RecordState.PREDICTED) or not parse_label_expression(key)
    )
    page_annotations[sentence.page][start, key] = NoteAnnotation(
        start, end, sentence.text, key, assertion.status.value, is_affirmed, state
    )


def _join_pages(
    pages: list[tuple[int, CleanPage]], page_annotations: _PageAnnotations, states: dict[LabelKey, RecordState]
) -> tuple[str, list[NoteAnnotation]]:
    text, annotations = "", []
    for page_id, page in pages:
        # The heading also prevents a spreadsheet from parsing the note as a formula.
        text += f"[page {page.page}]\n"
        for _, annotation in sorted(page_annotations.pop(page_id, {}).items()):
            start = annotation.start + len(text)
            end = annotation.end + len(text)
            state = states.get(annotation.key, annotation.state)
            is_affirmed = annotation.is_affirmed and state is not RecordState.REJECTED
            sentence = " ".join(annotation.sentence.split())
            annotations.append(
                NoteAnnotation(start, end, sentence, annotation.key, annotation.status, is_affirmed, state)
            )
        text += f"{replace_control_characters(page.text)}\n"
    return text, annotations
