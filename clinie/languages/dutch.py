"""The Dutch profile."""

from clinie.languages.profile import LanguageProfile

DUTCH = LanguageProfile(
    display_name="Dutch",
    tesseract_code="nld",
    umls_code="DUT",
    omop_concept_id=4182503,
    snowball_algorithm="dutch",
    sentence_encoder="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    outcome_transformer="GroNLP/bert-base-dutch-cased",
    concept_table_globs=("nl/concepts/*.tsv", "en/concepts/drugs*.tsv", "en/concepts/genes_written.tsv"),
    # International drug names lose these letters in Dutch: risperidone is risperidon.
    spelling_rules=(("ph", "f"), ("th", "t"), (r"(?<=.{5}[nl])e$", "")),
    has_closed_compounds=True,
    has_pronoun_i=False,
    has_pos_tagger=False,
    dose_units=("ie",),
    month_names=(
        *("januari jan", "februari feb febr", "maart mrt", "april apr", "mei", "juni jun", "juli jul", "augustus aug"),
        *("september sep sept", "oktober okt", "november nov", "december dec"),
    ),
    weekday_regex="[a-z]+dag|ma|di|wo|do|vr|za|zo",
    ordinal_suffixes=("ste", "de", "e"),
    date_orders=frozenset(("dmy",)),
    has_hyphenated_short_dates=True,
    capitalizes_only_names=True,
    has_surname_particles=True,
    abbreviates_given_names=True,
    disease_initials=("m",),  # M. Crohn is morbus Crohn.
    masks_whole_proper_phrases=True,
    has_four_digit_postcodes=True,
    puts_house_number_last=True,
)
