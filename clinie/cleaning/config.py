"""Every input, other than a record's pages, that determines how the record is cleaned."""

import hashlib
from typing import NamedTuple

from clinie.cleaning.fingerprint import compute_installation_checksum
from clinie.cleaning.settings import CleaningSettings
from clinie.cleaning.word_lists import normalize_words
from clinie.common.plugins import get_plugin_version
from clinie.languages import Language
from clinie.storage.label_store import LabelStore
from clinie.storage.mask_store import MaskListStore, RosterEntry, RosterStore
from clinie.storage.project import Project
from clinie.storage.word_frequency_store import WordFrequencyStore


class CleaningConfig(NamedTuple):
    language: Language
    settings: CleaningSettings = CleaningSettings()
    always_mask: tuple[str, ...] = ()
    never_mask: tuple[str, ...] = ()
    global_identifiers: tuple[RosterEntry, ...] = ()
    site_words: str = ""
    label_words: frozenset[str] = frozenset()

    def compute_fingerprint(self) -> str:
        """Hash the configuration.

        Label words invalidate only the records that they affect, so they are hashed only for "most-frequent" spelling.
        """
        labels = sorted(self.label_words) if self.settings.spelling == "most-frequent" else []
        plugins = [get_plugin_version("de-identifier", name) for name in self.settings.deidentifiers]
        description = repr(
            (compute_installation_checksum(self.language), plugins, self._replace(label_words=frozenset()), labels)
        )
        return hashlib.blake2b(description.encode(), digest_size=8).hexdigest()


def read_cleaning_config(project: Project) -> CleaningConfig:
    mask_lists = MaskListStore(project)
    return CleaningConfig(
        project.language,
        project.get_settings(CleaningSettings),
        tuple(mask_lists.read("always")),
        tuple(mask_lists.read("never")),
        tuple(RosterStore(project).get_entries(None) if project.has_private_store else ()),
        WordFrequencyStore(project).read(),
        frozenset(
            word
            for word in normalize_words(" ".join(LabelStore(project).get_label_names()))
            if len(word) > 2 and word.isalpha()
        ),
    )
