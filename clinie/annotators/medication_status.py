"""Detects whether a drug is taken. Most statements about a drug imply that it is."""

from clinie.annotators.assertion_status import Assertion, AssertionStatus
from clinie.annotators.clause import MAX_LOOKBACK_WORDS, Clause, CueMatch


def detect_allergy(clause: Clause) -> Assertion | None:
    if not clause.subject.may_be_allergen:
        return None
    for cue in clause.before:
        if "allergy" in cue.kinds and not clause.has_break(cue.end, clause.start) and not clause.has_dose():
            between = clause.words[cue.end : clause.start]
            if clause.cues.affirms.isdisjoint(between) and clause.cues.started.isdisjoint(between):
                return clause.make_assertion(AssertionStatus.ALLERGY, cue)
    cue_after = clause.find_following_cue("allergy-after", max_words=0)
    return cue_after and clause.make_assertion(AssertionStatus.ALLERGY, cue_after)


def detect_drug_use(clause: Clause) -> Assertion | None:
    """Detect a stopped, missed or increased drug, which implies use regardless of the sentence's other cues."""
    if not clause.subject.is_drug:
        return None
    at = clause.start - 1
    skipped = clause.cues.transparent | clause.cues.owned | clause.cues.dosing
    while at > 0 and clause.words[at] in skipped and clause.start - at <= MAX_LOOKBACK_WORDS:
        at -= 1
    if at >= 0 and clause.words[at] in clause.cues.stopped and not _is_inside_cue(clause, at):
        return Assertion(AssertionStatus.PAST, clause.tokens.originals[at])
    is_during = at >= 0 and clause.words[at] in clause.cues.whilst and at < clause.start - 1
    if is_during or (at >= 0 and clause.words[at] in clause.cues.changed):
        return Assertion(AssertionStatus.PRESENT, clause.tokens.originals[at])
    if (
        clause.tokens.get_word(clause.start - 1) in clause.cues.origin
        and clause.tokens.get_word(clause.start - 2) in clause.cues.switched
    ):
        return Assertion(AssertionStatus.PRESENT, clause.tokens.originals[clause.start - 2])
    if (
        clause.tokens.get_word(clause.end) in clause.cues.measured
        and clause.tokens.get_word(clause.start - 1) in clause.cues.definite
    ):
        return Assertion(AssertionStatus.PRESENT, clause.tokens.originals[clause.end])
    at = clause.end
    while (
        clause.tokens.get_word(at) in skipped
        or clause.tokens.get_word(at).isdigit()
        or clause.tokens.get_word(at) in clause.cues.dose_units
    ):
        at += 1
    if clause.tokens.get_word(at) in clause.cues.stopped:
        return Assertion(AssertionStatus.PAST, clause.tokens.originals[at])
    if clause.tokens.get_word(at) in clause.cues.changed and not clause.tokens.get_word(at + 1).isalnum():
        return Assertion(AssertionStatus.PRESENT, clause.tokens.originals[at])
    for start, end, _ in clause.cues.taken_up.find_matches(clause.words[clause.end :]):
        between = clause.words[clause.end : clause.end + start]
        if start <= MAX_LOOKBACK_WORDS and not any(map(clause.is_drug_word, between)):
            return Assertion(AssertionStatus.PRESENT, clause.tokens.get_text(clause.end + start, clause.end + end))
    return None


def detect_genotype_advice(clause: Clause) -> Assertion | None:
    """Detect a genotype report's advice on a drug that may never be taken. Any prescription cue overrides it."""
    words, cues = clause.words, clause.cues
    if cues.genetic.isdisjoint(words) or not cues.in_hand.isdisjoint(words):
        return None
    first_doses = [start for start, _, _ in cues.first_dose.find_matches(words)]
    has_amount = clause.tokens.get_word(clause.end).isdigit() and all(start > clause.start for start in first_doses)
    if clause.has_dose() or has_amount or (detect_drug_use(clause) and not first_doses):
        return None
    before = clause.tokens.get_word(clause.start - 1)
    if before in cues.owned or before in cues.definite or before == cues.on_drug or not cues.agrees.isdisjoint(words):
        return None
    # `Avoid clopidogrel, start prasugrel` is an order.
    if before in cues.started or not cues.switched.isdisjoint(words):
        return None
    advice = next(cues.guidance.find_matches(words), None)
    return advice and Assertion(AssertionStatus.CONDITIONAL, clause.tokens.get_text(advice[0], advice[1]))


def _is_inside_cue(clause: Clause, at: int) -> bool:
    return any(cue.start <= at < cue.end and "offered" in cue.kinds for cue in clause.before)


def is_drug_in_scope(clause: Clause, cue: CueMatch) -> bool:
    """Return whether `cue` negates the drug itself or a list of drugs, unlike `no side effects from it`."""
    between = clause.words[cue.end : clause.start]
    if not clause.cues.owned.isdisjoint(between[-2:]) or (clause.has_dose() and "," in between):
        return False
    others = [
        word
        for word in between
        if word not in clause.cues.transparent and word not in clause.cues.conjunction and not clause.is_drug_word(word)
    ]
    is_list = clause.cues.or_word in clause.words[cue.end :] and clause.cues.link.isdisjoint(between[1:])
    return not others or (is_list and between[-1] in clause.cues.conjunction) or others[-1] in clause.cues.example


def is_prescription(clause: Clause, cue: CueMatch) -> bool:
    """Return whether `cue` introduces a prescription, as in `I recommend tramadol 50 mg`."""
    is_acted_on = not (clause.cues.started | clause.cues.changed).isdisjoint(clause.words[cue.end : clause.start])
    return (
        clause.words[cue.start] in clause.cues.advises and (is_acted_on or clause.has_dose()) and not is_refused(clause)
    )


def is_refused(clause: Clause) -> bool:
    return any(not cue.kinds.isdisjoint(("not", "denies", "offered-after")) for cue in clause.after)


def is_accepted(clause: Clause) -> bool:
    return any(
        (word in clause.cues.agrees or word in clause.cues.started)
        and clause.cues.negators.union(clause.cues.no).isdisjoint(clause.words[max(0, at - 2) : at])
        for at, word in enumerate(clause.words)
    )
