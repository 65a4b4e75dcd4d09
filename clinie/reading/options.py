"""The options that a worker needs to read a page."""

import hashlib
from dataclasses import dataclass, field

from clinie.languages import DEFAULT_LANGUAGE, Language
from clinie.reading.settings import ReadingSettings

_READER_VERSION = 1
"""Increment when a change to reading requires existing projects to be read again."""


class UnreadableDocumentError(Exception):
    """The message is shown to the user as the failure reason, so it must never quote the document."""


@dataclass(frozen=True)
class ReadingOptions:
    language: Language = DEFAULT_LANGUAGE
    settings: ReadingSettings = field(default_factory=ReadingSettings)
    passwords: tuple[str, ...] = field(default=(), repr=False)
    scratch_directory: str | None = None

    @property
    def fingerprint(self) -> str:
        """A hash of the options that affect the result of reading a page."""
        settings = self.settings
        parts = _READER_VERSION, self.language, settings.engine, settings.second_reader, settings.languages
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]
