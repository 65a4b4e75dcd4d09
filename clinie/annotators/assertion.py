"""Assertion classification: whether, when and to whom a mention applies.

A cue's scope extends along its sentence until it is terminated by a word such as `but`, a new clause, or a phrase that
presupposes the mention (`no relief of her insomnia`).
"""

from collections.abc import Callable

from clinie.annotators.assertion_status import Assertion, AssertionStatus
from clinie.annotators.clause import MAX_LOOKBACK_WORDS, Clause, EntityTraits
from clinie.annotators.cues import CueLexicon
from clinie.annotators.experiencer import detect_other_experiencer
from clinie.annotators.form_fields import classify_form_field, is_answer
from clinie.annotators.medication_status import detect_allergy, detect_drug_use, detect_genotype_advice
from clinie.annotators.negation import detect_negation_or_uncertainty, detect_prn_indication, detect_risk_warning
from clinie.text.tokenizer import SentenceTokens

_PRESENT = Assertion(AssertionStatus.PRESENT)


def classify_assertion(
    tokens: SentenceTokens,
    start: int,
    end: int,
    subject: EntityTraits,
    section: Assertion | None,
    cues: CueLexicon,
    is_drug_word: Callable[[str], bool],
) -> Assertion:
    """Classify the mention at tokens `start:end`. `section` is the assertion that its heading implies, if any."""
    return _classify_clause(Clause(tokens, start, end, subject, cues, is_drug_word), section)


def _classify_clause(clause: Clause, section: Assertion | None) -> Assertion:
    form = classify_form_field(clause.tokens, clause.start, clause.end, clause.cues)
    if not (clause.before or clause.after or section or "?" in clause.words):
        return form or _detect_contingency(clause) or detect_drug_use(clause) or detect_risk_warning(clause) or _PRESENT
    if form and form.status is not AssertionStatus.PRESENT:
        return form
    if section and not _is_section_applicable(clause, section.status):
        section = None
    if other := detect_other_experiencer(clause) or (
        section and section.status is AssertionStatus.SOMEONE_ELSE and section
    ):
        return other
    if (
        assertion := form
        or detect_allergy(clause)
        or _detect_contingency(clause)
        or detect_drug_use(clause)
        or detect_negation_or_uncertainty(clause)
        or detect_risk_warning(clause)
    ):
        return assertion
    if section and section.status is not AssertionStatus.PAST:
        return section
    return _detect_hedge(clause) or _detect_historical(clause) or section or _PRESENT


def _detect_contingency(clause: Clause) -> Assertion | None:
    """Detect a mention that is documented only as a contingency: genotype advice or an as-needed order."""
    return detect_genotype_advice(clause) if clause.subject.is_drug else detect_prn_indication(clause)


def _is_section_applicable(clause: Clause, section: AssertionStatus) -> bool:
    """Return whether the `section` status applies. A sentence about the patient overrides its heading."""
    preceding = clause.words[: clause.start]
    if section is AssertionStatus.ALLERGY:
        has_separate_field = preceding.count(":") > 1 and any(
            map(clause.tokens.is_after_gap, range(preceding.index(":") + 2, len(preceding)))
        )
        return (
            clause.subject.may_be_allergen
            and not has_separate_field
            and not clause.has_dose()
            and not detect_drug_use(clause)
        )
    if section is AssertionStatus.SOMEONE_ELSE:
        names_relative = any("relative" in cue.kinds for cue in clause.before + clause.after)
        return names_relative or clause.cues.patient.isdisjoint(preceding)
    return not any("stop" in cue.kinds for cue in clause.before)


def _detect_hedge(clause: Clause) -> Assertion | None:
    if clause.subject.is_drug:
        return None
    for cue in reversed(clause.before):
        item = clause.words[cue.end : clause.start]
        if "hedge" in cue.kinds and len(item) <= MAX_LOOKBACK_WORDS and not clause.is_presupposed(cue):
            return clause.make_assertion(AssertionStatus.POSSIBLE, cue)._replace(hedged=True)
    cue_after = clause.find_following_cue("hedge-after", max_words=0)
    if cue_after and is_answer(clause.tokens, cue_after.end - 1):
        return clause.make_assertion(AssertionStatus.POSSIBLE, cue_after)._replace(hedged=True)
    return None


def _detect_historical(clause: Clause) -> Assertion | None:
    for cue in reversed(clause.before):
        is_duration = cue.start > 0 and clause.words[cue.start - 1] in clause.cues.duration
        if "past" in cue.kinds and not is_duration and not clause.has_break(cue.end, clause.start):
            return clause.make_assertion(AssertionStatus.PAST, cue)
    cue_after = clause.find_following_cue("past-after", max_words=3)
    if cue_after and clause.words[cue_after.start - 1] not in clause.cues.negators:
        return clause.make_assertion(AssertionStatus.PAST, cue_after)
    return None
