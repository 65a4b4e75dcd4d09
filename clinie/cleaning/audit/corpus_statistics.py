"""The published corpus table: token counts of the records after each cleaning step."""

from collections.abc import Iterator
from concurrent.futures import Executor
from typing import NamedTuple

from clinie.cleaning.placeholders import apply_edits
from clinie.cleaning.reidentification import revert_edits
from clinie.common.executors import map_unordered
from clinie.storage.clean_page_store import CleanPageStore
from clinie.storage.cleaning_store import SPELLING_EDIT_KIND, CleaningStore, TextEdit
from clinie.storage.project import Project
from clinie.text.tokenizer import generalize_token, split_words_and_placeholders

_STEPS = "raw", "spelled", "de-identified", "clean"

_EditedPages = list[tuple[str, list[TextEdit] | None]]


class CorpusStatisticsRow(NamedTuple):
    step: str
    tokens: int
    mean: int
    least: int
    most: int
    distinct: int


def compute_corpus_statistics(project: Project, executor: Executor) -> list[CorpusStatisticsRow]:
    """Return one row per cleaning step. Without `private/`, only the last two steps are available."""
    token_counts: dict[str, list[int]] = {}
    distinct_tokens: dict[str, set[str]] = {}
    for steps in map_unordered(executor, _count_tokens, _iter_records(project)):
        for step, (token_count, tokens) in steps.items():
            token_counts.setdefault(step, []).append(token_count)
            distinct_tokens.setdefault(step, set()).update(tokens)
    return [
        CorpusStatisticsRow(
            step, sum(counts), round(sum(counts) / len(counts)), min(counts), max(counts), len(distinct_tokens[step])
        )
        for step in _STEPS
        if (counts := token_counts.get(step))
    ]


def _iter_records(project: Project) -> Iterator[_EditedPages]:
    clean_store = CleanPageStore(project)
    placeholder_store = CleaningStore(project) if project.has_private_store else None
    for study_code in clean_store.get_signatures():
        yield [
            (
                page.text,
                placeholder_store.get_edits(study_code, page.document, page.page) if placeholder_store else None,
            )
            for page in clean_store.read(study_code)
        ]


def _count_tokens(pages: _EditedPages) -> dict[str, tuple[int, set[str]]]:
    texts: dict[str, list[str]] = {}
    for text, edits in pages:
        texts.setdefault("de-identified", []).append(text)
        if edits is not None:
            raw = revert_edits(text, edits)
            texts.setdefault("raw", []).append(raw)
            texts.setdefault("spelled", []).append(
                apply_edits(raw, (edit for edit in edits if edit.kind == SPELLING_EDIT_KIND))
            )
    counts_by_step = {}
    for step, page_texts in texts.items():
        tokens = split_words_and_placeholders("\n".join(page_texts))
        counts_by_step[step] = len(tokens), set(tokens)
    token_count, distinct_tokens = counts_by_step.get("de-identified", (0, set()))
    return counts_by_step | {"clean": (token_count, set(map(generalize_token, distinct_tokens)))}
