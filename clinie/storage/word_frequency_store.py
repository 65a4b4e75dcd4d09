"""The site's word frequencies, from `clinie lexicon build`. They may include names, so they are in `private/`."""

from collections.abc import Mapping

from clinie.storage.atomic import write_atomically
from clinie.storage.file_io import read_text
from clinie.storage.project import Project


class WordFrequencyStore:
    def __init__(self, project: Project) -> None:
        self.path = project.private_directory / "words.tsv"

    def read(self) -> str:
        """Return the tab-separated lines of word and count; empty if no lexicon has been built."""
        return read_text(self.path)

    def write(self, counts: Mapping[str, int]) -> None:
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        write_atomically(self.path, "".join(f"{word}\t{count}\n" for word, count in sorted(counts.items())).encode())
