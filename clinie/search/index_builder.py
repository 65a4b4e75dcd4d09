"""Updates the index incrementally, reindexing only the records whose clean text changed."""

import hashlib
import sqlite3
from concurrent.futures import Executor
from contextlib import closing
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from clinie.annotators.abbreviations import find_abbreviations
from clinie.annotators.cues import load_cues
from clinie.annotators.sentencizer import Sentencizer
from clinie.cleaning.dictionary import load_dictionary
from clinie.common.executors import batch_by_size, map_unordered
from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.languages import Language
from clinie.search.index import RECORD_SHIFT, get_id_range, open_index
from clinie.storage.clean_page_store import CleanPageStore
from clinie.storage.database import begin_transaction
from clinie.storage.pages import INCOMPLETE_PAGE_KINDS, CleanPage
from clinie.storage.project import Project
from clinie.text.stemming import fold_word, get_stemmer
from clinie.text.words import split_words

_BATCH_BYTES = 500_000
_MIN_PARALLEL_BYTES = 3_000_000


class _ParsedRecord(NamedTuple):
    study_code: str
    digest: str
    word_count: int
    unread_page_count: int
    pages: list[tuple[str, int, str | None]]
    sentences: list[tuple[int, int, str, str, str]]
    stems: list[str]
    distinct_stems: str
    definitions: set[tuple[str, str]]


def is_index_current(project: Project, database: sqlite3.Connection) -> bool:
    return CleanPageStore(project).get_signatures() == _read_indexed_stamps(database)


def update_index(
    project: Project, executor: Executor | None = None, progress: ProgressReporter = ignore_progress
) -> None:
    with closing(open_index(project)) as database:
        sync_index(project, database, executor, progress)


def sync_index(
    project: Project, database: sqlite3.Connection, executor: Executor | None, progress: ProgressReporter
) -> None:
    """Update the index in one transaction, so that a query sees either the old or the new state."""
    store = CleanPageStore(project)
    with begin_transaction(database):
        stamps, indexed = store.get_signatures(), _read_indexed_stamps(database)
        outdated = [study_code for study_code in indexed if stamps.get(study_code) != indexed[study_code]]
        if outdated:  # The embedding cache contains phrases of the removed text.
            project.vectors_path.unlink(missing_ok=True)
        removed_stems = {
            stem for study_code in outdated for stem in _remove_record(database, study_code, project.language)
        }
        sizes = {
            study_code: int(stamps[study_code].partition(":")[0])
            for study_code in sorted(stamps)
            if stamps[study_code] != indexed.get(study_code)
        }
        groups = list(batch_by_size(sizes, sizes.__getitem__, _BATCH_BYTES))
        task = partial(_parse_batch, project.language)
        loaded = ([(study_code, store.read(study_code)) for study_code in batch] for batch in groups)
        is_large = executor and sum(sizes.values()) > _MIN_PARALLEL_BYTES
        results = map_unordered(executor, task, loaded) if executor and is_large else map(task, loaded)
        words: dict[str, str] = {}
        for records, batch_words in progress(results, "Indexing", len(groups)):
            words |= batch_words
            for parsed in records:
                _insert_record(database, parsed, stamps[parsed.study_code])
        _add_words(database, words, project.language)
        _purge_stems(database, removed_stems.difference(words.values()))


def _read_indexed_stamps(database: sqlite3.Connection) -> dict[str, str]:
    return dict(database.execute("SELECT code, stamp FROM records"))


def _parse_batch(
    language: Language, batch: list[tuple[str, list[CleanPage]]]
) -> tuple[list[_ParsedRecord], dict[str, str]]:
    surface_forms: set[str] = set()
    records = [_parse_record(language, study_code, pages, surface_forms) for study_code, pages in batch]
    stemmer = get_stemmer(language)
    return records, {fold_word(word): stemmer[word] for word in surface_forms}


def _parse_record(
    language: Language, study_code: str, pages: list[CleanPage], surface_forms: set[str]
) -> _ParsedRecord:
    stemmer, cues = get_stemmer(language), load_cues(language)
    get_stem = stemmer.__getitem__
    sentences, stem_lines = [], []
    abbreviations: set[tuple[str, str]] = set()
    record_words: set[str] = set()
    digest = hashlib.blake2b(digest_size=12)
    page_index = word_count = 0
    for _, document in groupby(pages, attrgetter("document")):
        splitter = Sentencizer(cues)
        digest.update(b"\v" if page_index else b"")  # A section can span pages, but not documents.
        for page in document:
            digest.update(page.text.encode() + b"\f")
            for start, end, section, heading in splitter.split(page.text):
                text = page.text[start:end]
                if words := split_words(text):
                    record_words.update(words)
                    word_count += len(words)
                    sentences.append((page_index, start, str(section), heading, text))
                    stem_lines.append(" ".join(map(get_stem, words)))
                    if "(" in text:
                        abbreviations.update(
                            (short_form, stemmer.get_phrase_key(long_form))
                            for short_form, long_form in find_abbreviations(text)
                        )
            page_index += 1
    surface_forms |= record_words
    return _ParsedRecord(
        study_code,
        digest.hexdigest(),
        word_count,
        sum(page.kind in INCOMPLETE_PAGE_KINDS for page in pages),
        [(page.document, page.page, page.date.isoformat() if page.date else None) for page in pages],
        sentences,
        stem_lines,
        " ".join(sorted(set(map(get_stem, record_words)))),
        abbreviations,
    )


def _insert_record(database: sqlite3.Connection, parsed: _ParsedRecord, stamp: str) -> None:
    row = parsed.study_code, stamp, parsed.digest, parsed.word_count, parsed.unread_page_count
    record = database.execute("INSERT INTO records VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid or 0
    first_id = record << RECORD_SHIFT
    pages = ((row_id, *page) for row_id, page in enumerate(parsed.pages, first_id))
    database.executemany("INSERT INTO pages VALUES (?, ?, ?, ?)", pages)
    sentences = ((row_id, first_id + page, *rest) for row_id, (page, *rest) in enumerate(parsed.sentences, first_id))
    database.executemany("INSERT INTO sentences VALUES (?, ?, ?, ?, ?, ?)", sentences)
    database.executemany("INSERT INTO stems (rowid, line) VALUES (?, ?)", enumerate(parsed.stems, first_id))
    database.executemany("INSERT INTO definitions VALUES (?, ?, ?)", ((record, *pair) for pair in parsed.definitions))
    database.execute("INSERT INTO record_stems VALUES (?, ?)", (record, parsed.distinct_stems))


def _add_words(database: sqlite3.Connection, words: dict[str, str], language: Language) -> None:
    new_words = [
        word for word in words if not database.execute("SELECT 1 FROM words WHERE word = ?", (word,)).fetchone()
    ]
    if new_words:
        dictionary = load_dictionary(language)
        database.executemany(
            "INSERT INTO words VALUES (?, ?, ?)", ((word, words[word], word in dictionary) for word in new_words)
        )


def _remove_record(database: sqlite3.Connection, study_code: str, language: Language) -> list[str]:
    """Delete the record `study_code` from the index, and return its stems."""
    (record,) = database.execute("DELETE FROM records WHERE code = ? RETURNING id", (study_code,)).fetchone()
    id_range, stemmer = get_id_range(record), get_stemmer(language)
    sentences = database.execute(
        "DELETE FROM sentences WHERE id BETWEEN ? AND ? RETURNING id, text", id_range
    ).fetchall()
    database.executemany(
        "INSERT INTO stems (stems, rowid, line) VALUES ('delete', ?, ?)",
        ((row_id, " ".join(stemmer.stem_text(text))) for row_id, text in sorted(sentences)),
    )
    database.execute("DELETE FROM pages WHERE id BETWEEN ? AND ?", id_range)
    database.execute("DELETE FROM definitions WHERE record = ?", (record,))
    (distinct_stems,) = database.execute(
        "DELETE FROM record_stems WHERE record = ? RETURNING stems", (record,)
    ).fetchone()
    return str(distinct_stems).split()


def _purge_stems(database: sqlite3.Connection, stems: set[str]) -> None:
    """Remove those `stems` that no longer occur, such as a newly masked name, from every part of the index."""
    unused = [stem for stem in stems if not database.execute("SELECT 1 FROM stems(?)", (f'"{stem}"',)).fetchone()]
    if unused:
        database.executemany("DELETE FROM words WHERE stem = ?", zip(unused))
        # Until they are merged, FTS5 keeps deleted terms in its older segments.
        database.execute("INSERT INTO stems (stems) VALUES ('optimize')")
