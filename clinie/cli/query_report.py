"""Human-readable output of `clinie query`."""

from collections import Counter
from collections.abc import Mapping

from clinie.annotators.assertion_status import AssertionStatus
from clinie.cli.answer_table import print_answers
from clinie.cli.output import print_message, to_single_line
from clinie.common.messages import format_count, format_truncated_list
from clinie.query.hints import iter_masking_hints, suggest_spellings, suggest_subphrases
from clinie.query.runner import QueryRunner
from clinie.search.query_evaluator import QueryAnswer, QueryAnswerSet
from clinie.storage.project import Project

_MAX_QUERIES_WITH_HINTS = 50
_NEGATIVE_REASONS = {
    AssertionStatus.DENIED: "denied",
    AssertionStatus.SOMEONE_ELSE: "someone else's",
    AssertionStatus.CONDITIONAL: "a warning or an offer",
    AssertionStatus.POSSIBLE: "only possible",
    AssertionStatus.ALLERGY: "an allergy",
}


def print_query_result(runner: QueryRunner, result: QueryAnswerSet, explain: bool) -> None:
    positives = [answer for answer in result.answers if answer.decision.is_positive]
    alias_counts = Counter(
        evidence.mention.alias.text
        for answer in positives
        for evidence in answer.all_evidence
        if evidence.mention.is_affirmed and evidence.mention.alias.relation != "typed"
    )
    alias_summary = (
        f" (also: {format_truncated_list([alias for alias, _ in alias_counts.most_common()], 4)})"
        if alias_counts
        else ""
    )
    rows = [row for answer in runner.filter_answers(result) for row in _build_rows(runner, result, answer)]
    heading = (
        f"{result.expression.text}{alias_summary}: {len(positives):,} of {format_count(len(runner.records), 'record')}"
    )
    print_answers(heading, rows, explain=explain)
    negatives = [
        answer
        for answer in result.answers
        if not answer.decision.is_positive and answer.evidence and answer.record not in result.undated
    ]
    if negatives and not runner.options.negatives and len(result.terms) == 1:
        reasons = Counter(
            "overruled"
            if answer.record in result.overruled
            else _NEGATIVE_REASONS.get(answer.evidence[0].mention.assertion.status, "in doubt")
            for answer in negatives
        )
        reason_summary = ", ".join(f"{reason_count:,} {reason}" for reason, reason_count in reasons.most_common())
        print(
            f"{len(negatives):,} more only {'mentions' if len(negatives) == 1 else 'mention'} it: "
            f"{reason_summary} (--all)."
        )
    if explain:
        for term in result.terms.values():
            meaning = f"{term.category} {' or '.join(term.concepts)}" if term.concepts else "unknown to the vocabulary"
            print(
                to_single_line(
                    f'"{term.text}": {meaning}; sought as {format_count(len(term.aliases), "phrase")} (clinie aliases).'
                )
            )


def _build_rows(runner: QueryRunner, result: QueryAnswerSet, answer: QueryAnswer) -> list[Mapping[str, object]]:
    first_row, *mention_rows = runner.iter_answer_rows(result, answer)
    continuation_rows = (
        mention_rows
        if runner.options.every
        else [runner.row_builder.build_answer_row(answer, evidence) for evidence in answer.evidence[1:]]
    )
    return [first_row, *({**row, "record_id": ""} for row in continuation_rows)]


def print_query_hints(
    project: Project, runner: QueryRunner, result: QueryAnswerSet, query_count: int
) -> QueryAnswerSet:
    """Print hints about possible false negatives, and return `result` unchanged."""
    for text in () if runner.options.source else result.terms:
        names = [str(key) for key in runner.resolver.find_term_keys(text) if key.name.casefold() not in text.casefold()]
        if names:
            print_message(to_single_line(f'"{text}" is answered as the label {format_truncated_list(names)}.'))
    if result.overruled:
        added_count = sum(result.overruled.values())
        changes = {"negative": len(result.overruled) - added_count, "positive": added_count}
        summary = ", ".join(f"{count:,} made {answer}" for answer, count in changes.items() if count)
        print_message(
            to_single_line(
                f"{result.expression.text}: sheets, models or review overrule the text in "
                f"{format_count(len(result.overruled), 'record')}: {summary} (--source text)."
            )
        )
    if result.undated:
        records = format_truncated_list(sorted(map(runner.row_builder.get_record_id, result.undated)))
        print_message(
            to_single_line(f"{result.expression.text}: {records} may count too, but the evidence has no date (--all).")
        )
    for term in result.terms.values():
        for hint in iter_masking_hints(project, term):
            print_message(to_single_line(hint))
    if result.answers or query_count > _MAX_QUERIES_WITH_HINTS:
        return result
    anchors = list(map(runner.resolver.term_resolver.resolve, result.expression.parse_anchor_terms()))
    for term in *result.terms.values(), *anchors:
        if suggestions := suggest_spellings(runner.searcher, term) or suggest_subphrases(runner.searcher, term):
            print_message(to_single_line(f'No chart has "{term.text}". Did you mean {" or ".join(suggestions)}?'))
        elif term in anchors and not any(runner.searcher.iter_mentions(term)):
            print_message(to_single_line(f'No chart has "{term.text}", so nothing comes after it.'))
    return result
