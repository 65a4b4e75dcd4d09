"""A language's cues and word classes, as listed in `lexicons/<language>/evidence/cues.tsv`."""

from functools import cache

from clinie.common.resources import read_lexicon_lines
from clinie.languages import Language
from clinie.text.stemming import fold_word
from clinie.text.tokenizer import PhraseMatcher, parse_phrases
from clinie.text.units import get_dose_units

_CUE_KINDS = {
    *("denies", "denied", "not", "neutral", "rule-out", "hedge", "conditional", "offered", "past", "allergy"),
    *("relative", "family", "stop"),
}


class CueLexicon:
    def __init__(self, language: Language) -> None:
        cells: dict[str, str] = dict(line.split("\t") for line in read_lexicon_lines(language, "evidence/cues.tsv"))
        self._cells = cells
        kinds = [kind for kind in cells if kind.removesuffix("-after") in _CUE_KINDS]
        self.status = self._build_matcher(*kinds)
        leading = {tuple(words) for kind in kinds if kind in _CUE_KINDS for words in parse_phrases(cells[kind])}
        self.leading = PhraseMatcher(
            (words, kind) for kind in kinds for words in parse_phrases(cells[kind]) if tuple(words) in leading
        )
        """The cues that can precede a mention: `never taken` is a single cue after a drug, but not before it."""
        self.blame = self._build_matcher("blames", "blamed")
        self.frequency = self._build_matcher("frequency")
        self.course = self._build_matcher("course")
        self.lapse = self._build_matcher("lapse")
        self.fails = self._build_matcher("fails")
        self.taken_up = self._build_matcher("taken-up")
        self.describes = self._build_word_set("describes")
        self.onset = self._build_matcher("onset")
        self.confirms = self._build_matcher("confirms")
        self.took = self._build_word_set("took")
        self.attends = self._build_word_set("attends")
        self.measured = self._build_word_set("measured")
        self.unable = self._build_word_set("unable")
        self.object = self._build_word_set("object")
        self.subject = self._build_word_set("subject")
        self.patient = self._build_word_set("patient")
        self.affirms = self._build_word_set("affirms")
        self.opener = self._build_word_set("opener")
        self.informant = self._build_word_set("informant")
        self.possesses = self._build_word_set("possesses")
        self.link = self._build_word_set("link")
        self.because = self._build_word_set("because")
        self.carrier = self._build_word_set("carrier")
        self.presupposes = self._build_word_set("presupposes")
        self.owned = self._build_word_set("owned")
        self.persists = self._build_word_set("persists")
        self.transparent = self._build_word_set("transparent")
        self.experiences = self._build_word_set("experiences")
        self.started = self._build_word_set("started")
        self.stopped = self._build_word_set("stopped")
        self.changed = self._build_word_set("changed")
        self.agrees = self._build_word_set("agrees")
        self.conjunction = self._build_word_set("conjunction")
        self.source = self._build_word_set("source")
        self.impersonal = self._build_word_set("impersonal")
        self.attribution = self._build_word_set("attribution")
        self.dosing = self._build_word_set("dosing")
        self.example = self._build_word_set("example")
        self.verbal = self._build_word_set("verbal")
        self.auxiliary = self._build_word_set("auxiliary")
        self.predicative = self._build_word_set("predicative")
        self.suffix = self._build_word_set("suffix")
        self.plural = self._build_word_set("plural")
        self.duration = self._build_word_set("duration")
        self.leads_only = self._build_word_set("leads-only")
        self.reverses_compound = self._build_word_set("reverses-compound")
        self.switched = self._build_word_set("switched")
        self.origin = self._build_word_set("origin")
        self.relieves = self._build_word_set("relieves")
        self.while_taking = self._build_word_set("while-taking")
        self.manner = self._build_word_set("manner")
        self.direction = self._build_word_set("direction")
        self.qualifier = self._build_word_set("qualifier")
        self.indefinite = self._build_word_set("indefinite")
        self.advises = self._build_word_set("advises")
        self.hazard = self._build_word_set("hazard")
        self.told = self._build_word_set("told")
        self.definite = self._build_word_set("definite")
        self.whilst = self._build_word_set("whilst")
        self.number = self._build_word_set("number")
        self.anymore = self._build_word_set("anymore")
        self.nothing = self._build_word_set("nothing")
        self.escorts = self._build_word_set("escorts")
        self.flags_high, self.flags_low = self._build_word_set("flags-high"), self._build_word_set("flags-low")
        self.metabolizer = self._build_word_set("metabolizer")
        self.reads = self._build_word_set("reads")
        self.becomes = self._build_word_set("becomes")
        self.departed = self._build_word_set("departed")
        self.thereafter = self._build_word_set("thereafter")
        self.since = self._build_word_set("since")
        self.then = self._build_word_set("then")
        self.workup = self._build_word_set("workup")
        self.reveals = self._build_word_set("reveals")
        self.earlier, self.later = self._build_word_set("earlier"), self._build_word_set("later")
        self.dose_units = get_dose_units(language)
        self.units, self.paired = self._build_word_set("units"), self._build_word_set("paired")
        self.copula, self.aims = self._build_word_set("copula"), self._build_word_set("aims")
        self.as_needed = self._build_matcher("as-needed")
        self.anticipated, self.given = self._build_word_set("anticipated"), self._build_word_set("given")
        self.genetic, self.in_hand = self._build_word_set("genetic"), self._build_word_set("in-hand")
        self.guidance = self._build_matcher("guidance", "first-dose")
        self.first_dose = self._build_matcher("first-dose")
        self.yes = self._build_word_set("answer-yes")
        self.no = self._build_word_set("answer-no")
        self.open_ended = self._build_word_set("open-ended")
        self.abbreviation = self._build_word_set("abbreviation")
        self.function_words = frozenset().union(
            self.subject, self.link, self.conjunction, self.definite, self.auxiliary, self.because, self.leads_only
        )
        self.and_word, self.or_word = cells["conjunction"].split("|")[:2]
        self.without, self.on_drug = cells["without"], cells["on-drug"]
        self.negators = frozenset(cells[kind].partition("|")[0] for kind in ("denies", "not"))
        self.headings: dict[tuple[str, ...], str] = {}
        for line in read_lexicon_lines(language, "evidence/headings.tsv"):
            section, cell = line.split("\t")
            self.headings |= {tuple(words): section for words in parse_phrases(cell)}

    def _build_matcher(self, *kinds: str) -> PhraseMatcher[str]:
        return PhraseMatcher((words, kind) for kind in kinds for words in parse_phrases(self._cells[kind]))

    def _build_word_set(self, kind: str) -> frozenset[str]:
        return frozenset(map(fold_word, self._cells[kind].split("|")))


@cache
def load_cues(language: Language) -> CueLexicon:
    return CueLexicon(language)
