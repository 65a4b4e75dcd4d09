"""Create a project with the default settings of every stage."""

from pathlib import Path
from typing import get_args

from clinie.cleaning.settings import CleaningSettings
from clinie.common.errors import InputError
from clinie.languages import DEFAULT_LANGUAGE, LANGUAGE_CHOICES, Language
from clinie.reading.settings import ReadingSettings
from clinie.storage.project import Project
from clinie.storage.settings import SettingsSection

SETTINGS_SECTIONS: tuple[type[SettingsSection], ...] = (ReadingSettings, CleaningSettings)


def create_project(directory: Path, language: Language = DEFAULT_LANGUAGE) -> Project:
    if language not in get_args(Language):
        raise InputError(f"The language must be {LANGUAGE_CHOICES}.")
    return Project.create(directory, language, SETTINGS_SECTIONS)
