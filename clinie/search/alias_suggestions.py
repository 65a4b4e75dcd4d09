"""Suggests phrases from the project's text as aliases for a term."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from clinie.search.mentions import Mention
from clinie.search.searcher import Searcher
from clinie.terminology.terms import Term, lookup_concepts, make_phrase_term

_MAX_CONTEXTS = 150
_MAX_SENTENCES = 200
_MAX_PHRASE_WORDS = 3
_MIN_PREFIX_LENGTH = 5


class AliasSuggestion(NamedTuple):
    alias: str
    why: str
    new_records: int
    """Number of additional records that the alias would make positive."""
    example: str


def suggest_aliases(
    searcher: Searcher, term: Term, extra_candidates: Iterable[tuple[str, str]] = ()
) -> list[AliasSuggestion]:
    """Return alias suggestions for `term`. `extra_candidates` are more phrases to consider, each with its reason."""
    mentions_by_record = searcher.find_mentions(term)
    mentions = [
        mention
        for record_mentions in mentions_by_record.values()
        for mention in record_mentions
        if mention.strength >= 0.7
    ]
    positive_records = {
        record
        for record, record_mentions in mentions_by_record.items()
        if any(mention.is_affirmed for mention in record_mentions)
    }
    known_stem_sets = [set(alias.stems) for alias in term.aliases if alias.weight >= 0.5]
    suggestions = []
    for phrase, reason in (
        *_find_parenthetical_aliases(mentions),
        *extra_candidates,
        *_find_similar_spellings(searcher, term),
        *_find_context_substitutes(searcher, mentions),
    ):
        stems = set(searcher.stems.get_content_stems(phrase))
        is_other = any(entry.concept not in term.concepts for entry in lookup_concepts(searcher.catalog, phrase))
        if not stems or is_other or any(wording <= stems or stems < wording for wording in known_stem_sets):
            continue
        known_stem_sets.append(stems)
        hits = searcher.find_mentions(make_phrase_term(searcher.catalog, phrase, term.category, 1.0, "learned"))
        new_mentions = [
            hit
            for record, record_mentions in hits.items()
            if record not in positive_records
            for hit in record_mentions[:1]
            if hit.is_affirmed
        ]
        if example := next(iter(new_mentions or [record_mentions[0] for record_mentions in hits.values()]), None):
            suggestions.append(
                AliasSuggestion(phrase, reason, len(new_mentions), " ".join(example.sentence.text.split()))
            )
    return suggestions


def _find_parenthetical_aliases(mentions: Iterable[Mention]) -> Iterator[tuple[str, str]]:
    """Yield the other name in `risperidone (Zentrelix)` or `Zentrelix (risperidone)`."""
    for mention in mentions:
        tokens, start, end = mention.tokens, mention.start, mention.end
        inside = tokens.words[end + 1 : end + _MAX_PHRASE_WORDS + 2]
        if (
            tokens.get_word(end) == "("
            and ")" in inside
            and all(map(str.isalpha, inside := inside[: inside.index(")")]))
        ):
            yield " ".join(inside), "in brackets after it"
        if tokens.get_word(start - 1) == "(" and tokens.get_word(end) == ")" and tokens.get_word(start - 2).isalpha():
            yield tokens.get_word(start - 2), "has it in brackets"


def _find_similar_spellings(searcher: Searcher, term: Term) -> Iterator[tuple[str, str]]:
    names = (alias.stems[0] for alias in term.aliases if len(alias.stems) == 1 and alias.weight >= 0.9)
    prefixes = tuple(
        {stem[: max(_MIN_PREFIX_LENGTH, len(stem) - 3)] for stem in names if len(stem) >= _MIN_PREFIX_LENGTH}
    )
    for stem in searcher.index.list_stems():
        if stem.startswith(prefixes):
            yield searcher.index.get_surface_form(stem), "spelled alike"


def _find_context_substitutes(searcher: Searcher, mentions: Iterable[Mention]) -> Iterator[tuple[str, str]]:
    """Yield the phrases that occur between the same surrounding words as `mentions`, in at least two contexts."""
    contexts = dict.fromkeys(
        (*mention.tokens.stems[mention.start - 2 : mention.start], mention.tokens.stems[mention.end])
        for mention in mentions
        if mention.start > 1 and mention.end < len(mention.tokens.stems)
    )
    stop_words = searcher.cues.function_words | searcher.cues.transparent | searcher.cues.owned
    contexts_by_phrase: dict[str, set[tuple[str, ...]]] = defaultdict(set)
    for context in list(contexts)[:_MAX_CONTEXTS]:
        slots = [[stem] for stem in context if stem.isalpha()]
        if len(slots) < 2 or len(sentences := searcher.index.find_sentences(slots)) > _MAX_SENTENCES:
            continue
        for sentence in sentences:
            tokens = searcher.get_tokenized_sentence(sentence)[1]
            for index in range(2, len(tokens.stems)):
                following = tokens.stems[index + 1 : index + _MAX_PHRASE_WORDS + 1]
                if tuple(tokens.stems[index - 2 : index]) == context[:2] and context[2] in following:
                    words = tokens.words[index : index + 1 + following.index(context[2])]
                    if all(map(str.isalpha, words)) and stop_words.isdisjoint([words[0], words[-1]]):
                        contexts_by_phrase[" ".join(words)].add(context)
    for phrase in sorted(contexts_by_phrase, key=lambda phrase: (-len(contexts_by_phrase[phrase]), phrase))[:20]:
        if len(contexts_by_phrase[phrase]) > 1:
            yield phrase, "used in the same way"
