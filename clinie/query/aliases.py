"""User-defined aliases and site-imported vocabularies."""

import re
from collections.abc import Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path

from clinie.common.errors import InputError
from clinie.common.messages import format_suggestion
from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.query.term_resolver import TermResolver
from clinie.search.alias_suggestions import AliasSuggestion, suggest_aliases
from clinie.search.mentions import POSITIVE_THRESHOLD
from clinie.search.searcher import Searcher
from clinie.storage.model_store import ModelStore
from clinie.storage.project import Project
from clinie.terminology.catalog import ConceptCatalog
from clinie.terminology.concept_tables import (
    REMOVED_WEIGHT,
    ConceptRow,
    escape_alias,
    normalize_category,
    read_concepts,
    write_concepts,
)
from clinie.terminology.terms import get_removed_keys, resolve_term, strip_qualifier

USER_SOURCE = "added by the user"
_MIN_SUGGESTION_SIMILARITY = 0.55


def set_aliases(project: Project, term: str, aliases: Sequence[str], weight: float, category: str = "") -> str:
    """Set the `weight` of `aliases` and return the concept name. `REMOVED` disables a phrase from any source."""
    if category and not normalize_category(category):
        raise InputError(f'There is no category "{category}". Choose condition, event or medication.')
    with project.lock_for_writing(), closing(ConceptCatalog(project)) as catalog:
        resolved, get_stem_key = resolve_term(catalog, term), catalog.stems.get_phrase_key
        concepts = resolved.concepts or (escape_alias(strip_qualifier(term)),)
        for phrase in term, *aliases:
            if not get_stem_key(phrase):
                raise InputError(f'"{phrase}" has no letters or digits, so it cannot be found in a chart.')
        if weight == REMOVED_WEIGHT and (
            self_alias := next((alias for alias in aliases if get_stem_key(alias) == get_stem_key(term)), None)
        ):
            raise InputError(f'"{self_alias}" is the term itself, which always matches. Name one of its aliases.')
        changed_pairs = {(get_stem_key(concept), get_stem_key(alias)) for concept in concepts for alias in aliases}
        existing_rows = [row for _, row in read_concepts(project.aliases_path)] if project.aliases_path.exists() else []
        retained_rows = (
            row._replace(
                aliases=[
                    alias
                    for alias in row.aliases
                    if (get_stem_key(row.concept), get_stem_key(alias)) not in changed_pairs
                ]
            )
            for row in existing_rows
        )
        concept_category = normalize_category(category) or resolved.category
        new_rows = [
            ConceptRow(concept_category, concept, weight, list(map(escape_alias, aliases))) for concept in concepts
        ]
        write_concepts(
            project.aliases_path, USER_SOURCE, [row for row in chain(retained_rows, new_rows) if row.aliases]
        )
    return " and ".join(concepts)


def validate_aliases(project: Project, term: str, phrases: Sequence[str]) -> None:
    """Reject a misspelled alias in `phrases`: removing it would be a no-op that appears to succeed."""
    with closing(ConceptCatalog(project)) as catalog:
        resolved = TermResolver(catalog, ModelStore(project).read()).resolve(term)
        get_stem_key = catalog.stems.get_phrase_key
        known_keys = {get_stem_key(alias.text) for alias in resolved.aliases} | get_removed_keys(catalog, resolved)
        for phrase in phrases:
            if get_stem_key(phrase) not in known_keys and (
                suggestion := format_suggestion(phrase, (alias.text for alias in resolved.aliases))
            ):
                raise InputError(f'"{phrase}" is not an alias of {term}.{suggestion} Nothing was changed.')


def suggest_term_aliases(
    project: Project, searcher: Searcher, text: str, encoder: str | None, progress: ProgressReporter = ignore_progress
) -> list[AliasSuggestion]:
    term, candidates = TermResolver(searcher.catalog, ModelStore(project).read()).resolve(text), []
    if encoder is not None:
        from clinie.search.semantic_index import open_semantic_index

        neighbors = next(
            open_semantic_index(project, searcher, encoder, progress).find_neighbors([text], _MIN_SUGGESTION_SIMILARITY)
        )
        candidates = [(phrase, "near in meaning") for phrase, _ in neighbors]
    candidates += [(alias.text, "now only a hint") for alias in term.aliases if alias.weight < POSITIVE_THRESHOLD]
    removed_stem_keys = get_removed_keys(searcher.catalog, term)
    return [
        suggestion
        for suggestion in suggest_aliases(searcher, term, candidates)
        if searcher.stems.get_phrase_key(suggestion.alias) not in removed_stem_keys
    ]


def import_vocabulary(project: Project, path: Path, name: str | None = None) -> tuple[str, int]:
    """Import `path`, replacing a vocabulary of the same name. Return the name and the row count."""
    from clinie.terminology.importers import read_vocabulary

    name = name or path.name.partition(".")[0]
    with project.lock_for_writing():
        rows = read_vocabulary(path, project.language)
        if (first_row := next(rows, None)) is None:
            raise InputError(f"{path} has no concepts in this project's language. Nothing was imported.")
        row_count = write_concepts(_get_vocabulary_path(project, name), name, chain([first_row], rows))
        ConceptCatalog(project).close()
    return name, row_count


def remove_vocabulary(project: Project, name: str) -> None:
    with project.lock_for_writing():
        if not _get_vocabulary_path(project, name).exists():
            vocabulary_names = sorted(path.stem for path in project.imported_concepts_directory.glob("*.tsv"))
            names = ", ".join(vocabulary_names) or "none"
            raise InputError(
                f'No vocabulary "{name}" was imported.{format_suggestion(name, vocabulary_names)} There are: {names}.'
            )
        _get_vocabulary_path(project, name).unlink()


def _get_vocabulary_path(project: Project, name: str) -> Path:
    return (
        project.imported_concepts_directory
        / f"{re.sub(r'[^a-z0-9]+', '-', name.lower()).strip('-') or 'vocabulary'}.tsv"
    )
