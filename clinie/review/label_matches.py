"""The mentions and hints that review shows and ranks by."""

from clinie.labels.label import LabelKey
from clinie.learning.default.retrieval import LabelMatches, LabelRetriever
from clinie.query.answer_resolver import AnswerResolver, parse_label_expression


def find_label_matches(resolver: AnswerResolver, key: LabelKey) -> LabelMatches:
    """Return the matches of a label. An expression has the mentions of all its terms, and no hints."""
    corpus = resolver.corpus
    if not parse_label_expression(key):
        return LabelRetriever.from_corpus(corpus, frozenset(corpus.index.records)).get_matches(key)
    result = resolver.get_expression_answers(key)
    mentions = {answer.record: [item.mention for item in answer.all_evidence] for answer in result.answers}
    return LabelMatches(next(iter(result.terms.values())), mentions, {}, {})
