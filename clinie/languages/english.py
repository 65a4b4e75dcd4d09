"""The English profile."""

from clinie.languages.profile import LanguageProfile

ENGLISH = LanguageProfile(
    display_name="English",
    tesseract_code="eng",
    umls_code="ENG",
    omop_concept_id=4180186,
    snowball_algorithm="english",
    sentence_encoder="Xenova/all-MiniLM-L6-v2",
    outcome_transformer="google-bert/bert-base-uncased",
    concept_table_globs=("en/concepts/*.tsv",),
    spelling_rules=(
        (r"ae(?=..)|oe(?=a|[^s].)|^oe", "e"),
        (r"(?<=..[mrdivbl])our(?=s?$|al)", "or"),
        (r"(?<=...[lrtmn])is(?=ed$|ing$|ers?$|ation)", "iz"),
        ("sulph", "sulf"),
    ),
    has_closed_compounds=False,
    has_pronoun_i=True,
    has_pos_tagger=True,
    dose_units=("mgs",),
    month_names=(
        *("january jan", "february feb", "march mar", "april apr", "may", "june jun", "july jul", "august aug"),
        *("september sep sept", "october oct", "november nov", "december dec"),
    ),
    weekday_regex="(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*",
    ordinal_suffixes=("st", "nd", "rd", "th"),
    date_orders=frozenset(("dmy", "mdy")),
    has_hyphenated_short_dates=False,
    capitalizes_only_names=False,
    has_surname_particles=False,
    abbreviates_given_names=False,
    disease_initials=(),
    masks_whole_proper_phrases=False,
    has_four_digit_postcodes=False,
    puts_house_number_last=False,
)
