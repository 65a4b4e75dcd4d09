"""A mention with its surrounding cues, and the scope of each cue."""

from collections.abc import Callable
from typing import NamedTuple

from clinie.annotators.assertion_status import Assertion, AssertionStatus
from clinie.annotators.cues import CueLexicon
from clinie.text.tokenizer import SentenceTokens

MAX_LOOKBACK_WORDS = 4


class EntityTraits(NamedTuple):
    """The properties of the mentioned entity that affect its assertion."""

    is_drug: bool
    may_be_allergen: bool


class CueMatch(NamedTuple):
    start: int
    end: int
    kinds: set[str]


class Clause:
    def __init__(
        self,
        tokens: SentenceTokens,
        start: int,
        end: int,
        subject: EntityTraits,
        cues: CueLexicon,
        is_drug_word: Callable[[str], bool],
    ) -> None:
        self.tokens, self.words, self.start, self.end = tokens, tokens.words, start, end
        self.subject, self.cues, self.is_drug_word = subject, cues, is_drug_word
        self.before = [CueMatch(*found) for found in cues.leading.find_matches(self.words[:start])]
        self.after = [
            CueMatch(end + first, end + last, kinds)
            for first, last, kinds in cues.status.find_matches(self.words[end:])
        ]

    def make_assertion(self, status: AssertionStatus, cue: CueMatch) -> Assertion:
        return Assertion(status, self.tokens.get_text(cue.start, cue.end))

    def has_dose(self) -> bool:
        following = self.words[self.end : self.end + 5]
        return (
            bool(following)
            and any(word.isdigit() for word in following[:2])
            and bool(self.cues.dose_units & {*following})
        )

    def is_spaced(self, index: int) -> bool:
        return self.tokens.spans[index - 1][1] < self.tokens.spans[index][0]

    def get_last_list_item(self, position: int) -> list[str]:
        """Return the words from the last comma or `or` after `position` up to the mention."""
        between = self.words[position : self.start]
        breaks = [at for at, word in enumerate(between) if word in (",", ":", self.cues.or_word)]
        return between[breaks[-1] + 1 :] if breaks else between

    def is_presupposed(self, cue: CueMatch) -> bool:
        nearby = self.words[max(cue.end, self.start - 2) : self.start]
        is_own = not self.cues.owned.isdisjoint(nearby) and self.cues.transparent.isdisjoint(nearby[-1:])
        is_own = is_own or self.tokens.get_word(self.start - 1) in self.cues.owned
        return is_own or not self.cues.because.isdisjoint(self.get_last_list_item(cue.end))

    def has_break(self, position: int, limit: int) -> bool:
        """Return whether a new clause or field starts between the token indexes `position` and `limit`."""
        words, cues = self.words, self.cues
        if any(position <= cue.start < limit and "stop" in cue.kinds for cue in self.before + self.after):
            return True
        depth = 0
        for at in range(position, limit):
            word, following = words[at], self.tokens.get_word(at + 1)
            depth += (word == "(") - (word == ")")
            if depth < 0 or (word == ":" and at > position + 1 and not self._announces_list(at)):
                return True
            if word in (",", cues.and_word, "-", "–", "—") and at > position and self._opens_clause(at, following):
                return True
        return False

    def _announces_list(self, colon: int) -> bool:
        """`Including:`, or `if any of the following occur:`."""
        announcers = self.cues.example - self.cues.link - self.cues.transparent
        return self.words[colon - 1] in self.cues.example or not announcers.isdisjoint(self.words[:colon][-3:])

    def _opens_clause(self, at: int, following: str) -> bool:
        cues = self.cues
        if at + 1 == self.start and following not in cues.opener:
            return False
        if self.words[at] in "-–—" and not self.is_spaced(at):
            return False
        if following in cues.subject or following in cues.affirms:
            return not self._continues_list(at) or following in cues.subject
        return following in cues.opener and not self._continues_list(at)

    def _continues_list(self, at: int) -> bool:
        """`Denies fever, feeling faint or nausea`: the `or` shows that the list goes on."""
        rest = self.words[at + 1 :]
        is_verb = rest[0] in self.cues.affirms and not rest[0].endswith("ing")
        if is_verb or self.cues.or_word not in rest:
            return False
        return self.cues.negators.isdisjoint(rest[: rest.index(self.cues.or_word)])

    def find_following_cue(self, kind: str, max_words: int) -> CueMatch | None:
        """Return a cue of `kind` within `max_words` after the mention, or after a list that contains it."""
        cue = next((cue for cue in self.after if kind in cue.kinds), None)
        if cue is None or self.has_break(self.end, cue.start):
            return None
        between = self.words[self.end : cue.start]
        others = [word for word in between if word[0].isalnum() and word not in self.cues.transparent]
        if not self.cues.because.isdisjoint(between) or any(other.start < cue.start for other in self._doubts_after()):
            return None
        if self.cues.conjunction.isdisjoint(between) or (between == [","] and kind == "past-after"):
            return cue if len(others) <= max_words else None
        is_plural = not self.cues.plural.isdisjoint(between[-3:]) or between[-1] == ":"
        is_slashed = all(word == "/" or word not in self.cues.conjunction for word in between) and len(others) <= 3
        lead = self.words[: self.start]
        is_subject = self.cues.affirms.isdisjoint(lead) and self.cues.link.isdisjoint(between)
        return cue if (is_plural and is_subject) or is_slashed else None

    def _doubts_after(self) -> list[CueMatch]:
        return [cue for cue in self.after if "denies" in cue.kinds]
