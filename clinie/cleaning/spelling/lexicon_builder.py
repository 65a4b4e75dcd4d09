"""Builds the site's frequency lexicon."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path

from clinie.cleaning.spelling.word_counts import MAX_SITE_WORDS, WordSourceFormat, add_counts, count_file_words
from clinie.common.errors import InputError
from clinie.common.executors import map_unordered
from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.storage.project import Project
from clinie.storage.word_frequency_store import WordFrequencyStore


def build_lexicon(
    project: Project,
    paths: Sequence[Path],
    executor: Executor,
    *,
    kind: WordSourceFormat | None = None,
    min_count: int = 3,
    progress: ProgressReporter = ignore_progress,
) -> int:
    """Replace the site's lexicon with the words in `paths` (files or directories), and return its size."""
    jobs = [(file, kind) for path in paths for file in _list_files(path)]
    total: Counter[str] = Counter()
    file_counts = map_unordered(executor, count_file_words, jobs) if len(jobs) > 1 else map(count_file_words, jobs)
    for counts in progress(file_counts, "Counting words", len(jobs)):
        add_counts(total, counts)
    ranked = sorted((-count, word) for word, count in total.items() if count >= min_count)[:MAX_SITE_WORDS]
    if not ranked:
        raise InputError(
            f"No word occurs {min_count} times or more in those files. Check --kind, or lower --min-count."
        )
    with project.lock_for_writing():
        WordFrequencyStore(project).write({word: -count for count, word in ranked})
    return len(ranked)


def _list_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    # PubMed's baseline has a checksum beside each file.
    return sorted(file for file in path.rglob("[!.]*") if file.is_file() and file.suffix != ".md5")
