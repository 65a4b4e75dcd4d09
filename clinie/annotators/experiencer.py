"""Detects mentions whose experiencer is not the patient."""

from itertools import pairwise

from clinie.annotators.assertion_status import Assertion, AssertionStatus
from clinie.annotators.clause import Clause, CueMatch


def detect_other_experiencer(clause: Clause) -> Assertion | None:
    for cue in reversed(clause.before):
        between = clause.words[cue.end : clause.start]
        if "family" in cue.kinds:
            if not _returns_to_patient(clause, cue.end, after_heading=True):
                return clause.make_assertion(AssertionStatus.SOMEONE_ELSE, cue)
        elif "relative" in cue.kinds and _is_topic(clause, cue, between) and not _returns_to_patient(clause, cue.end):
            return clause.make_assertion(AssertionStatus.SOMEONE_ELSE, cue)
    for cue in clause.after:
        between = [word for word in clause.words[clause.end : cue.start] if word not in clause.cues.owned]
        if "family-after" in cue.kinds and not clause.has_break(clause.end, cue.start):
            return clause.make_assertion(AssertionStatus.SOMEONE_ELSE, cue)
        if "relative" in cue.kinds and _is_attribution(clause, between, cue):
            return clause.make_assertion(AssertionStatus.SOMEONE_ELSE, cue)
    return None


def _is_topic(clause: Clause, cue: CueMatch, between: list[str]) -> bool:
    """`Her mother has …` and `lives with a brother who has …`, but not `mother reports …` or `per mother, …`."""
    if not clause.cues.informant.isdisjoint(between) or _attends_patient(clause, between):
        return False
    if clause.tokens.originals[cue.end - 1].endswith(("'s", "’s")):
        return len(between) <= 3 and _is_plain(clause, between)
    lead = [word for word in clause.words[max(0, cue.start - 3) : cue.start] if word not in clause.cues.owned]
    lead = [word for word in lead if word in clause.cues.link or word not in clause.cues.transparent]
    if lead and (lead[-1] in clause.cues.link or lead[-1] in clause.cues.because or lead[-1] in clause.cues.source):
        following = [word for word in between if word != ","][:1]
        is_relative_clause = bool(following) and following[0] in clause.cues.possesses and "," not in between[1:]
        # `Brought in by her daughter with vomiting`.
        is_escort = lead[-1] in clause.cues.escorts and not clause.cues.link.isdisjoint(following)
        return is_relative_clause and not is_escort and clause.cues.subject.isdisjoint(between[:2])
    return True


def _attends_patient(clause: Clause, between: list[str]) -> bool:
    """`Her son took her to hospital with …`, or `wife cannot cope with …`, with no second thing said of them."""
    cues = clause.cues
    has_object = any(word in cues.object and following in cues.link for word, following in pairwise(between))
    return cues.and_word not in between and (has_object or not cues.attends.isdisjoint(between))


def _is_plain(clause: Clause, words: list[str]) -> bool:
    cues = clause.cues
    return all(kind.isdisjoint(words) for kind in (cues.conjunction, cues.because, cues.subject, cues.definite))


def _returns_to_patient(clause: Clause, position: int, *, after_heading: bool = False) -> bool:
    between = clause.words[position : clause.start]
    if not clause.cues.patient.isdisjoint(between):
        return True
    if not after_heading and _is_bereaved(clause, between):
        return True
    for at in range(position, clause.start):
        word, following = clause.words[at], clause.words[at + 1]
        opens_clause = word in (",", ";", clause.cues.and_word) or word in clause.cues.because
        opens_clause = opens_clause or any(cue.start == at and "stop" in cue.kinds for cue in clause.before)
        if opens_clause and following in clause.cues.subject and following not in clause.cues.impersonal:
            return True
        if word == ";" and not after_heading:
            return True
    return False


def _is_bereaved(clause: Clause, between: list[str]) -> bool:
    """`Husband died in May, now depressed` and `…, depressed since`: whoever is gone is no longer the topic."""
    gone = next((at for at, word in enumerate(between) if word in clause.cues.departed), len(between))
    new_clause = next((at for at in range(gone, len(between)) if between[at] in (",", clause.cues.and_word, "-")), None)
    if new_clause is None:
        return False
    return not clause.cues.thereafter.isdisjoint([*between[new_clause:], *clause.words[clause.end :][:2]])


def _is_attribution(clause: Clause, between: list[str], cue: CueMatch) -> bool:
    """`Depression in her mother`, `diabetes (father)`, `Stroke - uncle`."""
    marks = [at for at, word in enumerate(between) if word in clause.cues.attribution]
    if not marks or len(between) - marks[-1] > 3 or not clause.cues.informant.isdisjoint(clause.words[cue.end :][:2]):
        return False
    said_before = between[: marks[-1]] + between[marks[-1] + 1 :]
    is_possessive = clause.tokens.originals[cue.end - 1].endswith(("'s", "’s"))
    blockers = clause.cues.link | clause.cues.because | clause.cues.source | clause.cues.informant | clause.cues.subject
    return not is_possessive and len(between) <= 7 and blockers.isdisjoint(said_before)
