"""Restores the raw text from clean text."""

from collections.abc import Iterable

from clinie.cleaning.edit_lookup import map_span_to_raw, restore_placeholders
from clinie.cleaning.placeholders import apply_edits
from clinie.common.errors import InputError, MissingPrerequisiteError
from clinie.storage.clean_page_store import CleanPageStore
from clinie.storage.cleaning_store import CleaningStore, TextEdit
from clinie.storage.pages import CleanPage
from clinie.storage.project import Project


def revert_edits(text: str, edits: Iterable[TextEdit]) -> str:
    """Return `text` as it was before `edits` were applied."""
    inverse, length_delta = [], 0
    for start, before, after, kind in edits:
        inverse.append(TextEdit(start + length_delta, after, before, kind))
        length_delta += len(after) - len(before)
    return apply_edits(text, inverse)


class TextRestorer:
    def __init__(self, project: Project, study_code: str) -> None:
        if not project.has_private_store:
            raise InputError("This copy of the project has no private/, which holds the keys. Use the original.")
        clean_store = CleanPageStore(project)
        if study_code not in clean_store.get_signatures():
            raise MissingPrerequisiteError("That record has not been cleaned yet", "clean")
        self._project, self._study_code, self._placeholder_store = project, study_code, CleaningStore(project)
        self.pages = clean_store.read(study_code)

    def _get_edits(self, page: CleanPage) -> list[TextEdit]:
        return self._placeholder_store.get_edits(self._study_code, page.document, page.page)

    def restore_page(self, page: CleanPage) -> str:
        return revert_edits(page.text, self._get_edits(page))

    def restore_text(self, text: str) -> str:
        """Restore whole pages, or one passage of a page, exactly. Elsewhere, only substitute placeholders."""
        if passage := text.strip():
            for page in self.pages:
                if passage in page.text:
                    return text.replace(passage, self._restore_passage(page, passage), 1)
        pieces, offset = [], 0
        for page in self.pages:
            page_text = page.text.strip()
            if page_text and (start := text.find(page_text, offset)) >= 0:
                pieces += [
                    restore_placeholders(self._project, self._study_code, text[offset:start]),
                    self._restore_passage(page, page_text),
                ]
                offset = start + len(page_text)
        return "".join(pieces) + restore_placeholders(self._project, self._study_code, text[offset:])

    def _restore_passage(self, page: CleanPage, passage: str) -> str:
        edits, start = self._get_edits(page), page.text.index(passage)
        start, end = map_span_to_raw(edits, start, start + len(passage))
        return revert_edits(page.text, edits)[start:end]
