"""Word sense disambiguation: `ST depression` is not a mood, and `SI joint` is not suicidal ideation."""

from functools import cache

from clinie.annotators.cues import load_cues
from clinie.annotators.lab_results import has_result
from clinie.common.resources import read_lexicon_lines
from clinie.languages import BASE_LANGUAGE, Language
from clinie.terminology.terms import Alias
from clinie.text.stemming import expand_alternatives, get_stemmer
from clinie.text.tokenizer import PhraseMatcher, SentenceTokens

_MAX_LIST_ITEM_WORDS = 3


class SenseDisambiguator:
    def __init__(self, language: Language) -> None:
        self._stemmer, self._cues = get_stemmer(language), load_cues(language)
        self._cells: dict[tuple[str, str], str] = {}
        for source in dict.fromkeys((BASE_LANGUAGE, language)):
            for line in read_lexicon_lines(source, "evidence/senses.tsv"):
                words, rule, cell = line.split("\t")
                if rule == "only-with":  # By spelling, since EP and EPS have one stem.
                    self._cells |= {(word.casefold(), rule): cell for word in words.split("|")}
                elif source == language:
                    self._cells[self._stemmer[words], rule] = cell
        self._get_matcher = cache(self._compile_matcher)

    def _compile_matcher(self, word: str, rule: str) -> PhraseMatcher[str] | None:
        if (cell := self._cells.get((word, rule))) is None:
            return None
        expansions = (text for phrase in cell.split("|") for text in expand_alternatives(phrase))
        return PhraseMatcher((SentenceTokens(text, self._stemmer).stems, "") for text in expansions)

    def is_intended_sense(self, alias: Alias, tokens: SentenceTokens, start: int, end: int) -> bool:
        for stem in alias.stems:
            if other_senses := self._get_matcher(stem, "not-in"):
                unhyphenated = [index for index, word in enumerate(tokens.words) if word != "-"]
                for first, last, _ in other_senses.find_matches([tokens.stems[index] for index in unhyphenated]):
                    first, last = unhyphenated[first], unhyphenated[last - 1] + 1
                    if first < end and start < last and not (start <= first and last <= end):
                        return False
        if alias.results:
            return has_result(tokens, start, end, alias.results, self._cues)
        is_listed_word = alias.relation in ("alias", "narrower") and end - start == 1
        if is_listed_word and (required_context := self._get_matcher(alias.text.casefold(), "only-with")):
            return any((first, last) != (start, end) for first, last, _ in required_context.find_matches(tokens.stems))
        if not alias.exact_case or alias.relation == "abbreviation":
            return True
        context = self._get_matcher(alias.stems[0], "needs")
        is_list_item = sum(word[0].isalpha() for word in tokens.words) <= _MAX_LIST_ITEM_WORDS and len(alias.text) > 2
        is_list_item = is_list_item or tokens.get_word(start - 1) == "+"
        return context is None or is_list_item or any(context.find_matches(tokens.stems[:start] + tokens.stems[end:]))


@cache
def get_sense_disambiguator(language: Language) -> SenseDisambiguator:
    return SenseDisambiguator(language)
