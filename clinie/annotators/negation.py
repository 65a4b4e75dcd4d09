"""Detects mentions that are negated, conditional or only questioned."""

from itertools import dropwhile, islice, takewhile

from clinie.annotators.assertion_status import Assertion, AssertionStatus
from clinie.annotators.clause import Clause, CueMatch
from clinie.annotators.form_fields import is_answer
from clinie.annotators.medication_status import is_accepted, is_drug_in_scope, is_prescription, is_refused

_NEAR = 5


def detect_negation_or_uncertainty(clause: Clause) -> Assertion | None:
    """Return the assertion of the nearest negation, condition or question whose scope includes the mention."""
    for cue in reversed(clause.before):
        if "stop" in cue.kinds:
            break
        if status := _forward(clause, cue):
            if status is AssertionStatus.DENIED and _has_ended(clause, cue):
                return Assertion(AssertionStatus.PAST, clause.tokens.originals[clause.end])
            return clause.make_assertion(status, cue)
    if clause.tokens.get_word(clause.start - 1) == "?":
        ends_question = clause.tokens.get_word(clause.start - 2)[:1].isalpha() and clause.is_spaced(clause.start)
        if not ends_question:
            return Assertion(AssertionStatus.POSSIBLE, "?")
    return _backward(clause)


def _has_ended(clause: Clause, cue: CueMatch) -> bool:
    """`Not dizzy anymore`; `no seizures since 2019`, but not `no fever or rash since the last visit`."""
    word, cues = clause.tokens.get_word, clause.cues
    if word(clause.end) in cues.anymore:
        return True
    if word(clause.end) not in cues.since or not cues.conjunction.isdisjoint(clause.words[cue.end : clause.start]):
        return False
    return any(
        when in cues.then or when.startswith("[date") or (len(when) == 4 and when.isdigit())
        for when in clause.words[clause.end + 1 : clause.end + 3]
    )


def _forward(clause: Clause, cue: CueMatch) -> AssertionStatus | None:
    kinds = cue.kinds
    if clause.has_break(cue.end, clause.start):
        return None
    if "denies" in kinds or "not" in kinds:
        return AssertionStatus.DENIED if _denies(clause, cue) and not _outlives_denial(clause, cue) else None
    if clause.is_presupposed(cue):
        return None
    if "rule-out" in kinds:
        is_known = clause.tokens.get_word(clause.start - 1) in clause.cues.definite or _is_confirmed(clause)
        # `Rule out MI after chest pain`; but after `screen her`, the thing in question is still to come.
        is_open = clause.words[cue.end - 1] in clause.cues.object | clause.cues.patient
        is_known = is_known or _is_worked_up(clause, cue) or (not is_open and _is_shielded(clause, cue))
        return None if is_known else AssertionStatus.POSSIBLE
    if clause.subject.is_drug and not clause.cues.agrees.isdisjoint(clause.words[cue.end :]) and not is_refused(clause):
        return None
    if "conditional" in kinds:
        return AssertionStatus.CONDITIONAL if _is_in_condition(clause, cue) else None
    return (
        AssertionStatus.CONDITIONAL
        if "offered" in kinds and clause.subject.is_drug and not is_prescription(clause, cue)
        else None
    )


def _outlives_denial(clause: Clause, cue: CueMatch) -> bool:
    """`No rash, tremor is worse`; `cannot sleep without it`; `no seizures until last year`; `not taken since June`."""
    words, cues = clause.words, clause.cues
    rest = list(takewhile(lambda word: word[0].isalnum() and word not in cues.conjunction, words[clause.end :]))
    between = words[cue.end : clause.start]
    if "," in between and cues.or_word not in between:
        is_last = between.count(",") == 1 and cues.conjunction.isdisjoint(words[clause.end :])
        if is_last and words[cue.end + between.index(",") + 1] in cues.describes:
            return True
        predicate = list(dropwhile(cues.auxiliary.__contains__, rest))
        if any(start == 0 for start, _, _ in cues.course.find_matches(predicate)):
            return True
        if _is_measured(clause):
            return True
    if words[cue.start] == cues.without:
        lead = takewhile(lambda word: word[0].isalnum() and word not in cues.conjunction, reversed(words[: cue.start]))
        if not cues.unable.isdisjoint(islice(lead, _NEAR)):
            return True
    if any(start == 0 for start, _, _ in cues.onset.find_matches(rest)):
        return True
    verbs = {*words[max(0, cue.start - 1) : clause.start], *rest[:1]}
    is_of_doses = clause.subject.is_drug and bool(verbs & cues.took) and verbs.isdisjoint(cues.started | cues.verbal)
    return is_of_doses and cues.subject.isdisjoint(rest[:_NEAR]) and any(cues.lapse.find_matches(rest[:_NEAR]))


def _is_measured(clause: Clause) -> bool:
    """`No fever, ANC 0.8`."""
    following = clause.tokens.get_word(clause.end), clause.tokens.get_word(clause.end + 1)
    is_abbreviated = len(clause.words[clause.start]) < 5 and clause.tokens.originals[clause.start][0].isupper()
    return is_abbreviated and following[0].isdigit() and following[1] not in clause.cues.duration


def _is_confirmed(clause: Clause) -> bool:
    """`Asked about nausea, she said yes`."""
    has_doubt = any(not cue.kinds.isdisjoint(("denies", "not", "stop")) for cue in clause.after)
    return not has_doubt and any(clause.cues.confirms.find_matches(clause.words[clause.end :][:_NEAR]))


def _is_worked_up(clause: Clause, cue: CueMatch) -> bool:
    """In `workup for anemia showed a gastric ulcer`, the patient has both."""
    reveals = clause.cues.reveals
    if not reveals.isdisjoint(clause.words[cue.end : clause.start]):
        return True
    is_explained = clause.words[cue.start] in clause.cues.workup and clause.tokens.get_word(clause.end) in reveals
    found_nothing = clause.tokens.get_word(clause.end + 1) in clause.cues.nothing
    return is_explained and not found_nothing and all(cue.kinds.isdisjoint(("denies", "not")) for cue in clause.after)


def detect_risk_warning(clause: Clause) -> Assertion | None:
    """Detect a warning such as `side effects such as nausea were explained`, but not `her side effects`."""
    words, cues = clause.words, clause.cues
    if clause.subject.is_drug or cues.told.isdisjoint(words) or not cues.owned.isdisjoint(words[: clause.start]):
        return None
    hazard = next((at for at in reversed(range(clause.start)) if words[at] in cues.hazard), None)
    told = next(at for at, word in enumerate(words) if word in cues.told)
    if hazard is None or clause.has_break(hazard + 1, clause.start) or not cues.affirms.isdisjoint(words[:hazard][-3:]):
        return None
    is_apart = clause.has_break(told + 1, hazard) if told < hazard else clause.has_break(clause.end, told)
    return None if is_apart else Assertion(AssertionStatus.CONDITIONAL, clause.tokens.originals[told])


def detect_prn_indication(clause: Clause) -> Assertion | None:
    """Detect an as-needed order: `ondansetron prn nausea` does not imply nausea, unless a dose was given."""
    words, cues = clause.words, clause.cues
    if not cues.anticipated.issuperset(word for word in words[clause.start : clause.end] if word not in ("of", "/")):
        return None
    orders = list(cues.as_needed.find_matches(words[: clause.start]))
    if not orders or not cues.given.isdisjoint(words):
        return None
    start, end, _ = orders[-1]
    between = words[end : clause.start]
    listed = cues.anticipated | cues.conjunction | cues.link | cues.qualifier | {"(", ":", "-"}
    is_indication = listed.issuperset(between) and between[:1] != [","]
    return Assertion(AssertionStatus.CONDITIONAL, clause.tokens.get_text(start, end)) if is_indication else None


def _is_in_condition(clause: Clause, cue: CueMatch) -> bool:
    is_in_hand = clause.subject.is_drug and clause.tokens.get_word(clause.start - 1) in clause.cues.definite
    between = clause.words[cue.end : clause.start]
    # `If sertraline does not work` and `if the rash spreads` are said of what is already there.
    is_in_hand = is_in_hand or (clause.cues.definite.issuperset(between) and _is_failing(clause))
    # `Monitor for rash on lamotrigine` doubts the rash only.
    is_watched = clause.words[cue.end - 1] in clause.cues.link and between[1:][-1:] == [clause.cues.on_drug]
    verb = clause.end + (clause.tokens.get_word(clause.end) in clause.cues.auxiliary)
    if is_in_hand or (is_watched and clause.subject.is_drug) or clause.tokens.get_word(verb) in clause.cues.persists:
        return False
    # `Take 2 mg if needed for anxiety` says why the drug is there.
    return not (clause.subject.is_drug and clause.has_dose() and between and between[-1] in clause.cues.link)


def _is_failing(clause: Clause) -> bool:
    return any(start == 0 for start, _, _ in clause.cues.fails.find_matches(clause.words[clause.end :]))


def _denies(clause: Clause, cue: CueMatch) -> bool:
    if cue.end < clause.start and _closes_field(clause, cue):
        return False
    if clause.subject.is_drug:
        return is_drug_in_scope(clause, cue)
    between = clause.words[cue.end : clause.start]
    if clause.words[cue.end - 1] == "-" and between:
        return False
    # `No nausea, headache x 3 days`: only what is there lasts so long.
    has_lasted = clause.tokens.get_word(clause.end) in ("x", "×") and clause.tokens.get_word(clause.end + 1).isdigit()
    if has_lasted and between[-1:] == [","] and between.count(",") == 1:
        return False
    if "not" in cue.kinds or clause.words[cue.start] in clause.cues.verbal:
        first = next((word for word in between if not _is_auxiliary(clause, word)), None)
        is_open = first is None or first in clause.cues.experiences or first in clause.cues.transparent
        if not is_open and not (clause.cues.or_word in between and clause.cues.link.isdisjoint(between)):
            return False
    return not _is_shielded(clause, cue)


def _is_auxiliary(clause: Clause, word: str) -> bool:
    return word in clause.cues.auxiliary or word in clause.cues.manner


def _closes_field(clause: Clause, cue: CueMatch) -> bool:
    """The cue answers what came before it: `Seizures: no`, `cultures negative, …`."""
    if "denied-after" not in cue.kinds or cue.start == 0 or clause.words[cue.end] == ":":
        return False
    is_adjective = clause.words[cue.start] in clause.cues.predicative
    return is_answer(clause.tokens, cue.end - 1) or (is_adjective and clause.words[cue.start - 1][0].isalpha())


def _is_shielded(clause: Clause, cue: CueMatch) -> bool:
    item = clause.get_last_list_item(cue.end)
    if item[-1:] and item[-1] in clause.cues.owned - clause.cues.transparent:
        return True
    if len(item) > 1 and item[-1] in clause.cues.definite and not _is_function_word(clause, item[-2]):
        return True
    first = clause.start - len(item)
    for at, word in enumerate(item, first):
        is_carried = at == cue.end or clause.words[at - 1] in clause.cues.carrier | clause.cues.subject
        is_reason = word in clause.cues.because and not (at == cue.end and word in clause.cues.experiences)
        if is_reason or (word in clause.cues.link and not is_carried):
            return True
        if word in clause.cues.presupposes and not (word in clause.cues.experiences and "not" in cue.kinds):
            return True
    return False


def _is_function_word(clause: Clause, word: str) -> bool:
    return word in clause.cues.transparent | clause.cues.experiences and word not in clause.cues.link


def _backward(clause: Clause) -> Assertion | None:
    kinds = {"rule-out-after": AssertionStatus.POSSIBLE, "denied-after": AssertionStatus.DENIED}
    if clause.subject.is_drug and not is_accepted(clause):
        kinds["offered-after"] = AssertionStatus.CONDITIONAL
    for kind, status in kinds.items():
        cue = clause.find_following_cue(kind, max_words=2)
        if cue and (status is not AssertionStatus.DENIED or _denies_backward(clause, cue)):
            return clause.make_assertion(status, cue)
    if cue := clause.find_following_cue("conditional-after", max_words=0):
        return clause.make_assertion(AssertionStatus.CONDITIONAL, cue)
    if clause.tokens.get_word(clause.end) == "?" and clause.end - clause.start >= len(clause.words) - 3:
        return Assertion(AssertionStatus.POSSIBLE, "?")
    return None


def _denies_backward(clause: Clause, cue: CueMatch) -> bool:
    if not clause.cues.presupposes.isdisjoint(clause.words[clause.end : cue.start]):
        return False
    if cue.kinds.isdisjoint(("denies", "not")) and clause.words[cue.start] not in clause.cues.no | clause.cues.verbal:
        return clause.words[cue.start] not in clause.cues.suffix or cue.start - clause.end <= 1
    following = clause.tokens.get_word(cue.end)
    if cue.end - cue.start > 1 and "denies" not in cue.kinds:
        return True
    rest = [word for word in clause.words[cue.end :] if word[0].isalnum()]
    if clause.words[cue.start - 1] == ":" and clause.cues.transparent.union(clause.cues.experiences).issuperset(rest):
        return True
    is_passive = (
        clause.words[cue.start - 1] in clause.cues.auxiliary or clause.words[cue.start] in clause.cues.predicative
    )
    closes = following in clause.cues.link | clause.cues.transparent and is_passive and "not" not in cue.kinds
    return is_answer(clause.tokens, cue.end - 1) or closes
