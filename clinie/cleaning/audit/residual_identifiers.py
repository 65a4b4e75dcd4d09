"""Possible identifiers in the clean text. The criteria are looser than for masking, because a person reviews them."""

import re
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass

from clinie.cleaning.cleaner import get_cleaner
from clinie.cleaning.config import CleaningConfig, read_cleaning_config
from clinie.cleaning.deid.medical_terms import is_eponym, is_used_as_drug
from clinie.cleaning.deid.numbers import has_unit
from clinie.cleaning.lexemes import COMMON, TITLE, UPPER
from clinie.cleaning.placeholders import extract_distinctive_words
from clinie.cleaning.tokenized_page import TokenizedPage
from clinie.common.executors import map_unordered
from clinie.storage.clean_page_store import CleanPageStore
from clinie.storage.cleaning_store import CleaningStore
from clinie.storage.pages import CleanPage
from clinie.storage.project import Project
from clinie.text.words import PLACEHOLDER_PATTERN

_REASONS = (
    "masked as a name elsewhere in the record",
    "next to a masked name",
    "long number",
    "listed name or place",
    "unknown word with a capital",
)
"""In descending order of probability."""
_MASKED_ELSEWHERE, _NEXT_TO_A_NAME, _NUMBER, _LISTED, _UNKNOWN = _REASONS
_LONG_NUMBER = re.compile(r"\d{5}(?<!000)(?!\d)")
_CONTEXT_LENGTH = 40


@dataclass
class ResidualIdentifier:
    word: str
    reason: str
    study_code: str
    document: str
    page: int
    context: str
    times: int = 1
    records: int = 1


def find_residual_identifiers(project: Project, executor: Executor) -> list[ResidualIdentifier]:
    """Return one row per word and reason, with one example location. Rare words sort first, as identifiers are rare."""
    merged: dict[tuple[str, str], ResidualIdentifier] = {}
    for residuals in map_unordered(executor, _find_in_record, _iter_jobs(project)):
        for residual in residuals:
            identity = residual.word.casefold(), residual.reason
            if previous := merged.get(identity):
                occurrence_count, record_count = previous.times + residual.times, previous.records + 1
                residual = min(residual, previous, key=lambda candidate: candidate.study_code)
                residual.times, residual.records = occurrence_count, record_count
            merged[identity] = residual
    return sorted(
        merged.values(), key=lambda residual: (_REASONS.index(residual.reason), residual.records, residual.word)
    )


def _iter_jobs(project: Project) -> Iterator[tuple[CleaningConfig, str, list[CleanPage], set[str]]]:
    clean_store, config = CleanPageStore(project), read_cleaning_config(project)
    for study_code in clean_store.get_signatures():
        placeholders = CleaningStore(project).get_placeholders(study_code) if project.has_private_store else []
        names = extract_distinctive_words(
            " ".join(placeholder.value for placeholder in placeholders if placeholder.kind == "NAME")
        )
        yield config, study_code, clean_store.read(study_code), names


def _find_in_record(job: tuple[CleaningConfig, str, list[CleanPage], set[str]]) -> list[ResidualIdentifier]:
    config, study_code, pages, names = job
    lexemes, allowed_words = get_cleaner(config).lexemes, extract_distinctive_words(" ".join(config.never_mask))
    residuals: dict[tuple[str, str], ResidualIdentifier] = {}
    for clean_page in pages:
        # Blank out placeholders. NAME placeholders become underscores, which are never part of a token.
        page = TokenizedPage(
            PLACEHOLDER_PATTERN.sub(
                lambda match: ("_" if "NAME" in match[0] else "~") * len(match[0]), clean_page.text
            ),
            lexemes,
        )
        for index in page.candidate_indexes:
            word = page.words[index]
            if word.norm in allowed_words or not (reason := _classify_word(page, index, names)):
                continue
            if previous := residuals.get((word.norm, reason)):
                previous.times += 1
            else:
                context = clean_page.text[
                    max(page.starts[index] - _CONTEXT_LENGTH, 0) : page.ends[index] + _CONTEXT_LENGTH
                ]
                location = study_code, clean_page.document, clean_page.page
                residuals[word.norm, reason] = ResidualIdentifier(
                    word.text, reason, *location, " ".join(context.split())
                )
    return list(residuals.values())


def _classify_word(page: TokenizedPage, index: int, names: set[str]) -> str | None:
    word = page.words[index]
    if word.has_digits:
        return _NUMBER if _LONG_NUMBER.search(word.norm) and not has_unit(page, index) else None
    if len(word.norm) < 3 or word.roles or word.corrected in page.gazetteer.non_identifiers:
        return None
    if word.norm in names and (word.is_capitalized or not word.is_ordinary):
        return None if is_eponym(page, index) else _MASKED_ELSEWHERE
    if word.is_medical or (word.case is UPPER and len(word.norm) < 6):
        return None
    is_mid_sentence_capital = word.case is TITLE and not page.starts_sentence(index)
    if (is_mid_sentence_capital or not word.is_ordinary) and (
        page.gaps[index].endswith("_ ") or page.gaps[index + 1][:2] == " _"
    ):
        return _NEXT_TO_A_NAME
    if word.is_ordinary:
        reason = _LISTED if is_mid_sentence_capital and COMMON in (word.first_name_level, word.surname_level) else None
    else:
        reason = _LISTED if word.in_gazetteer else _UNKNOWN if word.is_capitalized and word.name_odds > -5 else None
    return None if reason and (is_eponym(page, index) or is_used_as_drug(page, index)) else reason
