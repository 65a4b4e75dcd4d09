"""Index the sentences of external notes (`clinie supplement add`)."""

import re
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from clinie.annotators.cues import load_cues
from clinie.annotators.sentencizer import Sentencizer
from clinie.common.errors import InputError
from clinie.common.executors import batch_by_size, map_ordered
from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.languages import Language
from clinie.search.index import get_id_range
from clinie.storage.clean_page_store import CleanPageStore
from clinie.storage.page_store import PageStore
from clinie.storage.project import Project
from clinie.storage.supplement_store import IndexedNotes, SupplementSource, SupplementStore
from clinie.tables import TEXT_NAMES, open_table
from clinie.text.stemming import get_stemmer, get_stemmer_version
from clinie.text.words import split_words

_BATCH_CHARACTERS = 300_000
_MIN_PARALLEL_BYTES = 2_000_000
_MAX_CACHED_STEMS = 200_000
_MIMIC_PLACEHOLDER = re.compile(r"\[\*\*(.{0,200}?)\*\*\]|(?<![\[_])___(?![\]_])", re.DOTALL)
"""MIMIC-III placeholders name the identifier type, as in `[**Hospital 12**]`. MIMIC-IV uses `___`."""
_NUMERIC_PLACEHOLDER = re.compile(r"^[\d\s/-]*$|date|month|year|age over|number|identifier|phone", re.IGNORECASE)


def add_supplement(
    project: Project,
    path: Path,
    text_column: str | None = None,
    encoding: str | None = None,
    jobs: int | None = None,
    progress: ProgressReporter = ignore_progress,
) -> SupplementSource:
    """Index the notes in `path`, which is a table of notes or another project's directory."""
    notes = _read_project_notes(project, path) if path.is_dir() else _read_table_notes(path, text_column, encoding)
    files = path.glob("clean/*") if path.is_dir() else filter(Path.is_file, [path])
    is_large = jobs != 1 and sum(file.stat().st_size for file in files) > _MIN_PARALLEL_BYTES
    # Exclude this project's own notes, so that test records cannot leak into training.
    page_store = PageStore(project) if project.has_private_store else None
    project_hashes = (
        {
            _hash_text(page.text)
            for record in page_store.get_records()
            for page in page_store.get_pages(record.study_code)
        }
        if page_store
        else set()
    )
    external_notes = (note for note in notes if note and _hash_text(note) not in project_hashes)
    note_batches = batch_by_size(enumerate(external_notes), lambda note: len(note[1]), _BATCH_CHARACTERS)
    indexed_batches = map_ordered(partial(_index_batch, project.language), note_batches, jobs if is_large else 0)
    with project.lock_for_writing():
        version = get_stemmer_version(project.language)
        return SupplementStore(project).write(path.resolve().name, progress(indexed_batches, "Indexing", None), version)


def _hash_text(text: str) -> int:
    return hash("".join(text.split()))


def _read_table_notes(path: Path, text_column: str | None, encoding: str | None) -> Iterator[str]:
    columns, column_overrides = {"text": TEXT_NAMES, "iserror": ()}, {"text": text_column} if text_column else {}
    with open_table(path, columns, ["text"], column_overrides=column_overrides, encoding=encoding) as table:
        # MIMIC-III flags the notes that their author withdrew.
        yield from (row["text"] for row in table if row["iserror"] not in ("1", "1.0"))


def _read_project_notes(project: Project, directory: Path) -> Iterator[str]:
    with closing(Project(directory)) as other_project:
        if other_project.language != project.language:
            raise InputError(f"{directory} has {other_project.language} text, but this project is {project.language}.")
        store = CleanPageStore(other_project)
        study_codes = sorted(store.get_signatures())
        if other_project.root == project.root or not CleanPageStore(project).get_signatures().keys().isdisjoint(
            study_codes
        ):
            raise InputError(
                f"{directory} contains this project's records, which are test data. Choose another project."
            )
        for study_code in study_codes:
            yield from (page.text for page in store.read(study_code))


def _convert_placeholder(match: re.Match[str]) -> str:
    return "[ID-0]" if match[1] is not None and _NUMERIC_PLACEHOLDER.search(match[1]) else "[NAME-0]"


def _index_batch(language: Language, batch: list[tuple[int, str]]) -> IndexedNotes:
    stems, cues = get_stemmer(language), load_cues(language)
    if len(stems) > _MAX_CACHED_STEMS:
        stems.clear()
    sentences, stem_rows, word_count = [], [], 0
    for note_index, note in batch:
        text, (first_id, last_id) = _MIMIC_PLACEHOLDER.sub(_convert_placeholder, note), get_id_range(note_index)
        for sentence_id, (start, end, section, heading) in zip(
            range(first_id, last_id), Sentencizer(cues).split(text), strict=False
        ):
            if words := split_words(text[start:end]):
                word_count += len(words)
                sentences.append((sentence_id, str(section), heading, text[start:end]))
                stem_rows.append((sentence_id, " ".join(map(stems.__getitem__, words))))
    return IndexedNotes(len(batch), word_count, sentences, stem_rows)
