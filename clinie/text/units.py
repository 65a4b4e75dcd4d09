"""Units of a drug dose."""

from clinie.languages import PROFILES, Language

DOSE_SYMBOLS = "mg", "mcg", "ug", "g", "ml", "iu"
"""The units that are also written without spaces after a drug name, as in `Zocor20mg`."""


def get_dose_units(*languages: Language) -> frozenset[str]:
    """Return the case-folded dose units of `languages`, including the international ones."""
    local_units = (unit for language in languages for unit in PROFILES[language].dose_units)
    return frozenset((*DOSE_SYMBOLS, "μg", "mmol", "unit", "units", *local_units))
