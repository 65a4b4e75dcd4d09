"""Edits the always-mask and never-mask lists. The next `clean` applies them."""

from collections.abc import Iterable

from clinie.cleaning.word_lists import MAX_VALUE_LENGTH, normalize_words
from clinie.common.errors import InputError
from clinie.storage.mask_store import MASK_LIST_NAMES, MaskListName, MaskListStore
from clinie.storage.project import Project


def add_terms(project: Project, list_name: MaskListName, terms: Iterable[str]) -> None:
    """Add `terms` to the list `list_name`, and remove them from the other list."""
    added = [" ".join(term.split()) for term in terms]
    for term in added:
        if not 0 < len(_normalize_term(term)) <= MAX_VALUE_LENGTH:
            raise InputError(
                f'"{term[:60]}" cannot be listed. Give a term of 1 to {MAX_VALUE_LENGTH} letters or digits.'
            )
    with project.lock_for_writing():
        remove_terms(project, added)
        lists = MaskListStore(project)
        lists.write(list_name, [*lists.read(list_name), *{_normalize_term(term): term for term in added}.values()])


def remove_terms(project: Project, terms: Iterable[str]) -> int:
    """Remove `terms` from both lists, and return the number removed."""
    normalized_terms, removed_count = set(map(_normalize_term, terms)), 0
    with project.lock_for_writing():
        lists = MaskListStore(project)
        for list_name in MASK_LIST_NAMES:
            current_terms = lists.read(list_name)
            remaining_terms = [term for term in current_terms if _normalize_term(term) not in normalized_terms]
            if len(remaining_terms) < len(current_terms):
                lists.write(list_name, remaining_terms)
                removed_count += len(current_terms) - len(remaining_terms)
    return removed_count


def _normalize_term(term: str) -> str:
    return "".join(normalize_words(term))
