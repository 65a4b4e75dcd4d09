"""Parses query expressions: a term, or terms joined by AND, OR and NOT, optionally AFTER another term."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from clinie.common.errors import InputError

_OPERATORS = ("AND", "OR", "NOT", "AFTER")
_OPERATOR = re.compile(r"(?<!\S)(AND|OR|NOT|AFTER)(?!\S)")
_QUESTION_PREFIX = re.compile(
    r"^(?:who|which (?:patients|participants)|wie|welke pati[eë]nten) "
    r"(?:(?:ever|had|has|have|been|was|were|is|are|on|took|takes?|taken|taking|got|given|prescribed|received|started|"
    r"developed|experienced|reported|suffered from|diagnosed with|treated with|used|uses?|using|an?|any|"
    r"ooit|hadden|heeft|hebben|gebruikt(?:en?)?|kreeg|kregen|een|last van) )+",
    re.IGNORECASE,
)
_CONJUNCTION = re.compile(r" (?:(and|en)|or) ", re.IGNORECASE)
_AFTER = re.compile(r"(.+?) (?:after|na) (?:taking |starting )?(.+)", re.IGNORECASE)
MAX_QUERY_LENGTH = 1000


class QueryOperand(NamedTuple):
    term: str
    is_excluded: bool


class QueryExpression(NamedTuple):
    text: str
    """The expression as typed."""
    alternatives: tuple[tuple[QueryOperand, ...], ...]
    """Disjunctive normal form: a record is positive if it satisfies every operand of any alternative."""
    after: str | None = None

    @classmethod
    def from_term(cls, term: str) -> QueryExpression:
        return cls(term, ((QueryOperand(term, False),),))

    @property
    def terms(self) -> list[str]:
        return list(dict.fromkeys(operand.term for operands in self.alternatives for operand in operands))

    @property
    def has_operators(self) -> bool:
        return bool(self.after) or self.alternatives != self.from_term(self.terms[0]).alternatives

    def parse_anchor_terms(self) -> list[str]:
        """Return the terms of the AFTER clause, any one of which must precede the event."""
        if not self.after:
            return []
        anchor = parse_query(self.after)
        if anchor.after or any(len(operands) > 1 or operands[0].is_excluded for operands in anchor.alternatives):
            raise InputError(f'"{self.after}" is not a valid operand of AFTER. Give a term, or terms joined by OR.')
        return anchor.terms

    def to_canonical_text(self) -> str:
        """Return the expression with explicit operators, which `parse_canonical_text` reverses."""
        conjunctions = (
            " AND ".join("NOT " * is_excluded + term for term, is_excluded in operands)
            for operands in self.alternatives
        )
        return " OR ".join(conjunctions).replace(" AND NOT ", " NOT ") + (f" AFTER {self.after}" if self.after else "")


def parse_canonical_text(text: str) -> QueryExpression:
    """Parse `text`, in which operators count even if all of it is in capitals."""
    return parse_query(*_split_operators(text))


def parse_queries(arguments: Sequence[str]) -> list[QueryExpression]:
    """Parse each of `arguments` as a separate expression, unless an operator joins them."""
    groups: list[list[str]] = []
    for argument in arguments:
        if groups and (argument in _OPERATORS or groups[-1][-1] in _OPERATORS):
            groups[-1].append(argument)
        else:
            groups.append([argument])
    return list(dict.fromkeys(parse_query(*group) for group in groups))


def parse_query(*arguments: str) -> QueryExpression:
    text = " ".join(arguments)
    if len(text) > MAX_QUERY_LENGTH:
        raise InputError(f'The term "{text[:30]}..." is over {MAX_QUERY_LENGTH:,} characters. Give a word or a phrase.')
    # `NAUSEA AND VOMITING`, copied from a chart, is one phrase: in all-caps text, capitals mark no operator.
    tokens = [
        token for argument in arguments for token in ([argument] if argument.isupper() else _split_operators(argument))
    ]
    if not tokens:
        raise InputError("A term is empty. Give a word or a phrase.")
    after = None
    if len(tokens) > 2 and tokens[-2] == "AFTER" and tokens[-1] not in _OPERATORS:
        *tokens, _, after = tokens
    alternatives: list[list[QueryOperand]] = [[]]
    pending_operators: list[str] = []
    for token in tokens:
        if token in _OPERATORS and len(tokens) > 1:
            pending_operators.append(token)
            continue
        allowed = (["AND"], ["OR"], ["NOT"], ["AND", "NOT"], ["OR", "NOT"]) if alternatives[0] else ([], ["NOT"])
        if pending_operators not in allowed:
            raise _make_operator_error(text)
        if "OR" in pending_operators:
            alternatives.append([])
        alternatives[-1].append(QueryOperand(token, "NOT" in pending_operators))
        pending_operators = []
    if pending_operators:
        raise _make_operator_error(text)
    return QueryExpression(text, tuple(map(tuple, alternatives)), after)


def parse_natural_language(expression: QueryExpression, is_known: Callable[[str], bool]) -> QueryExpression:
    """Rewrite a question such as `Who had a rash after carbamazepine?` as `rash AFTER carbamazepine`."""
    text = expression.text
    if not (_QUESTION_PREFIX.match(text) or _AFTER.match(text)) or is_known(text):
        return expression
    stripped = _QUESTION_PREFIX.sub("", text).rstrip("? ") or text
    if not (expression.after or is_known(stripped)) and (match := _AFTER.fullmatch(stripped)) and is_known(match[2]):
        first = _convert_conjunctions(match[1], is_known)
        return parse_query(*first, "AFTER", match[2])._replace(text=text)
    return (
        parse_query(*_convert_conjunctions(stripped, is_known))._replace(text=text) if stripped != text else expression
    )


def _convert_conjunctions(text: str, is_known: Callable[[str], bool]) -> list[str]:
    """Split `text` into known terms and operators: `nausea or tremor`, but not `hand and foot syndrome`."""
    first, *rest = _CONJUNCTION.split(text)
    terms = rest[1::2]
    if is_known(text) or not all(map(is_known, [first, *terms])):
        return [text]
    return [
        first,
        *(
            word
            for is_conjunction, term in zip(rest[::2], terms, strict=True)
            for word in ("AND" if is_conjunction else "OR", term)
        ),
    ]


def _split_operators(argument: str) -> list[str]:
    return [token.strip() for token in _OPERATOR.split(argument) if token.strip()]


def _make_operator_error(text: str) -> InputError:
    return InputError(
        f'In "{text}", AND, OR, NOT or AFTER lacks a term, or AFTER is not last. '
        "To search for such a word, write it in lower case."
    )
