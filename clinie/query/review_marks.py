"""Store reviewer-marked evidence as offsets, and convert it back to mentions."""

import re
import zlib
from collections.abc import Sequence

from clinie.annotators.assertion_status import Assertion, AssertionStatus
from clinie.common.errors import InputError
from clinie.learning.corpus import Corpus
from clinie.search.alias_matcher import MatchQuality
from clinie.search.index import get_id_range
from clinie.search.mentions import Mention
from clinie.storage.clean_page_store import CleanPageStore
from clinie.storage.pages import CleanPage
from clinie.storage.review_store import ReviewHighlight
from clinie.terminology.terms import Alias
from clinie.text.words import MARK_ANCHOR_PATTERN

MAX_MARK_LENGTH = 1000


def create_mark(pages: Sequence[CleanPage], page_index: int, phrase: str, offset_hint: int = 0) -> ReviewHighlight:
    """Locate `phrase` nearest to `offset_hint`, on page `page_index` if possible, else on any page."""
    if not (tokens := MARK_ANCHOR_PATTERN.findall(phrase)) or len(phrase) > MAX_MARK_LENGTH:
        raise InputError(f"Select or type the evidence text, up to {MAX_MARK_LENGTH:,} characters.")
    pattern = re.compile(r"\b\w*" + r"\W+".join(tokens) + r"\w*", re.IGNORECASE)
    for page in pages[page_index], *pages:
        if closest_match := min(
            pattern.finditer(page.text), key=lambda match: abs(match.start() - offset_hint), default=None
        ):
            return ReviewHighlight(
                page.document,
                page.page,
                closest_match.start(),
                len(closest_match[0]),
                _compute_checksum(closest_match[0]),
            )
    raise InputError("Those words are not in this record's text. Select them on the page, or check the spelling.")


def _compute_checksum(phrase: str) -> int:
    return zlib.crc32(phrase.encode()) & 0xFFFFF


def resolve_marks(corpus: Corpus, study_code: str, marks: Sequence[ReviewHighlight]) -> list[Mention]:
    """Convert `marks` to mentions, skipping any whose text has since been masked or changed."""
    pages = CleanPageStore(corpus.project).read(study_code) if marks else []
    page_indices = {(page.document, page.page): page_index for page_index, page in enumerate(pages)}
    mentions = []
    for mark in dict.fromkeys(marks):
        if (page_index := page_indices.get((mark.document, mark.page))) is None:
            continue
        text, page_id = pages[page_index].text, get_id_range(corpus.index.by_study_code[study_code].id)[0] + page_index
        starts = (word.start() for word in MARK_ANCHOR_PATTERN.finditer(text))
        if matching_starts := [
            start for start in starts if _compute_checksum(text[start : start + mark.length]) == mark.checksum
        ]:
            start = min(matching_starts, key=lambda start: abs(start - mark.start))
            mentions += _build_mentions(corpus, page_id, start, start + mark.length)
    return mentions


def _build_mentions(corpus: Corpus, page_id: int, start: int, end: int) -> list[Mention]:
    mentions = []
    for sentence in corpus.index.get_page_sentences(page_id):
        _, tokens = corpus.searcher.get_tokenized_sentence(sentence.id)
        relative_start, relative_end = start - sentence.start, end - sentence.start
        if token_indices := [
            index
            for index, (token_start, token_end) in enumerate(tokens.spans)
            if token_start < relative_end and token_end > relative_start
        ]:
            phrase = tokens.get_text(token_indices[0], token_indices[-1] + 1)
            alias = Alias(phrase, corpus.searcher.stems.get_content_stems(phrase), 1.0, "marked in review", "typed")
            assertion = Assertion(AssertionStatus.PRESENT)
            mentions.append(
                Mention(
                    sentence,
                    tokens,
                    token_indices[0],
                    token_indices[-1] + 1,
                    alias,
                    MatchQuality.EXACT,
                    False,
                    assertion,
                )
            )
    return mentions
