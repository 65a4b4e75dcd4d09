"""Hints that explain why a term has no matches."""

from collections.abc import Iterator

from clinie.cleaning.edit_lookup import count_masking_records
from clinie.common.messages import format_count
from clinie.search.searcher import Searcher
from clinie.storage.project import Project
from clinie.terminology.terms import Term, lookup_concepts
from clinie.text.stemming import fold_word
from clinie.text.words import split_words

_MAX_SUGGESTIONS = 3
_MAX_SUBPHRASE_WORDS = 4
_MIN_SIMILARITY = 0.72


def iter_masking_hints(project: Project, term: Term) -> Iterator[str]:
    if record_count := count_masking_records(project, term.text):
        yield (
            f'"{term.text}" was masked as an identifier in {format_count(record_count, "record")}. If it '
            f"identifies nobody, "
            "add it with `clinie mask never TERM` and run `clinie clean`."
        )


def suggest_subphrases(searcher: Searcher, term: Term) -> list[str]:
    """Suggest the known terms inside `term`, if it is in neither the vocabulary nor the charts."""
    if term.concepts or any(searcher.iter_mentions(term)):
        return []
    words, subphrases = split_words(term.text), dict[range, str]()
    for length in range(min(len(words) - 1, _MAX_SUBPHRASE_WORDS), 0, -1):
        for span in (range(start, start + length) for start in range(len(words) - length + 1)):
            phrase = " ".join(words[span.start : span.stop])
            is_disjoint = not any(index in matched_span for matched_span in subphrases for index in span)
            has_content_edges = searcher.stems.stop_stems.isdisjoint(
                searcher.stems[words[index]] for index in (span[0], span[-1])
            )
            if is_disjoint and has_content_edges and lookup_concepts(searcher.catalog, phrase):
                subphrases[span] = phrase.lower() if term.text.isupper() else phrase
    return (
        [" AND ".join(subphrases[span] for span in sorted(subphrases, key=lambda span: span.start))]
        if subphrases
        else []
    )


def suggest_spellings(searcher: Searcher, term: Term) -> list[str]:
    """Suggest known terms with a similar spelling, if `term` is in neither the vocabulary nor the charts."""
    words = split_words(term.text)
    unknown_words = [word for word in words if not searcher.index.has_stem(searcher.stems[word])]
    if term.concepts or not unknown_words:
        return []
    from rapidfuzz.distance import OSA
    from rapidfuzz.process import extract

    def find_nearest(text: str, choices: list[str]) -> list[tuple[float, str]]:
        candidates = extract(
            text, choices, scorer=OSA.normalized_similarity, score_cutoff=_MIN_SIMILARITY, processor=fold_word
        )
        return [(-similarity, name) for name, similarity, _ in candidates]

    corpus_words = list(searcher.index.get_words(in_dictionary=True) | searcher.index.get_words(in_dictionary=False))
    candidates = find_nearest(term.text, searcher.catalog.list_common_names())
    if len(unknown_words) == 1:
        candidates += [
            (rank, term.text.replace(unknown_words[0], word))
            for rank, word in find_nearest(unknown_words[0], corpus_words)
        ]
    names_by_stems = {searcher.stems.get_phrase_key(name): name for _, name in sorted(candidates, reverse=True)}
    return [name for name in dict.fromkeys(name for _, name in sorted(candidates)) if name in names_by_stems.values()][
        :_MAX_SUGGESTIONS
    ]
