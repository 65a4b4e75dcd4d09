"""The properties in which languages differ. Word lists are in `lexicons/`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True, slots=True)
class LanguageProfile:
    display_name: str

    # Identifiers in other systems.
    tesseract_code: str
    umls_code: str
    omop_concept_id: int
    snowball_algorithm: str
    sentence_encoder: str
    """The default Hugging Face model for semantic search."""
    outcome_transformer: str
    """The default Hugging Face model to fine-tune for outcomes."""

    # Words.
    concept_table_globs: tuple[str, ...]
    """The bundled concept tables, relative to `lexicons/`."""
    spelling_rules: tuple[tuple[str, str], ...]
    """Regexes and replacements that map spelling variants to one form before stemming."""
    has_closed_compounds: bool
    has_pronoun_i: bool
    has_pos_tagger: bool
    dose_units: tuple[str, ...]
    """In addition to the international units in `clinie.text.units`."""

    # Dates.
    month_names: tuple[str, ...]
    """For each month in order, its name and abbreviations, separated by spaces."""
    weekday_regex: str
    ordinal_suffixes: tuple[str, ...]
    date_orders: frozenset[Literal["dmy", "mdy"]]
    """The orders in which a page may write 03/04/2024."""
    has_hyphenated_short_dates: bool
    """Whether `3-4` after a date cue is a day and a month, and not a range."""

    # Names and addresses.
    capitalizes_only_names: bool
    """Whether headings and terms are in sentence case, so that a capital mid-sentence indicates a proper noun."""
    has_surname_particles: bool
    abbreviates_given_names: bool
    """Whether initials and a surname are the usual way to write a name."""
    disease_initials: tuple[str, ...]
    """Initials that make a surname the name of a disease."""
    masks_whole_proper_phrases: bool
    """Whether a masked name expands over adjacent titles, particles and capitalized words."""
    has_four_digit_postcodes: bool
    puts_house_number_last: bool
