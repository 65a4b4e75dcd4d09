"""Everything that differs between English and Dutch. Other packages read a profile field, and never test the code."""

from collections.abc import Mapping
from typing import Literal

from clinie.languages.dutch import DUTCH
from clinie.languages.english import ENGLISH
from clinie.languages.profile import LanguageProfile

Language = Literal["en", "nl"]

PROFILES: Mapping[Language, LanguageProfile] = {"en": ENGLISH, "nl": DUTCH}
DEFAULT_LANGUAGE: Language = "en"
BASE_LANGUAGE: Language = "en"
"""The language of the lexicons that every language also uses, such as drug affixes."""
LANGUAGE_CHOICES = " or ".join(f'"{language}"' for language in PROFILES)
"""The valid language codes, formatted for a message."""
