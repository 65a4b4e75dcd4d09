"""Test results in a sentence: `QTc up from 445 to 512`, `CYP2D6 *4/*4 (PM)`."""

import re
from collections import Counter
from collections.abc import Iterator

from clinie.annotators.cues import CueLexicon
from clinie.annotators.measurements import compute_percent_change, is_result_connector, parse_number
from clinie.text.tokenizer import SentenceTokens, tokenize_folded

_RANGE = re.compile(r"(\d+(?:\.\d+)?)\.\.(\d+(?:\.\d+)?)")
_CHANGE = re.compile(rf"(rises|falls) {_RANGE.pattern}%")
_ALLELE = re.compile(r"\*\s?\d+[a-z]?(?:x[n\d])?", re.IGNORECASE)
_GENE = re.compile(r"[A-Z]{1,5}\d[A-Z\d]*|\d[A-Z]\d+|HLA|TPMT|DPYD|COMT|MTHFR")
_MAX_RESULT_TOKENS = 20


def has_result(
    tokens: SentenceTokens, start: int, end: int, expected_results: tuple[str, ...], cues: CueLexicon
) -> bool:
    """Return whether the test at `start:end` has an expected range, change, flag, alleles or phenotype."""
    for result in expected_results:
        if bounds := _RANGE.fullmatch(result):
            is_match = any(
                float(bounds[1]) <= value <= float(bounds[2]) for value, _ in _iter_values(tokens, end, cues)
            )
        elif change := _CHANGE.fullmatch(result):
            percent = compute_percent_change(tokens, start, end, cues) * (1 if change[1] == "rises" else -1)
            is_match = percent > 0 and float(change[2]) <= percent <= float(change[3])
        elif flags := {"high": cues.flags_high, "low": cues.flags_low}.get(result):
            is_match = any(flag in flags for _, flag in _iter_values(tokens, end, cues))
        elif result.startswith("*"):
            is_match = Counter(result.lower().split()) <= Counter(_extract_alleles(tokens, end))
        else:
            words, index = tokenize_folded(result), _find_phenotype_start(tokens, end, cues)
            is_match = tokens.words[index : index + len(words)] == words
        if is_match:
            return True
    return False


def _iter_values(tokens: SentenceTokens, end: int, cues: CueLexicon) -> Iterator[tuple[float, str]]:
    """Yield the first value and any it changed to, each with the next word. Limits and doses are skipped."""
    index = end
    while index < min(len(tokens.words), end + _MAX_RESULT_TOKENS):
        if is_result_connector(tokens.words[index], cues):
            index += 1
            continue
        if not (number := parse_number(tokens, index)):
            return
        value, index = number
        is_systolic = tokens.words[end - 1] in cues.paired and tokens.get_word(index) == "/"
        if not is_systolic and _is_other_quantity(tokens, index, cues):
            return
        flag_index = index + (tokens.get_word(index) == "(")
        is_hours = tokens.get_word(flag_index) == "h" and tokens.originals[flag_index].islower()
        yield value, "" if is_hours else tokens.get_word(flag_index)
        index += tokens.get_word(index) == "-" and tokens.get_word(index + 1) == ">"
        if tokens.get_word(index) not in cues.becomes:
            return
        index += 1


def _is_other_quantity(tokens: SentenceTokens, next_index: int, cues: CueLexicon) -> bool:
    """Return whether the tokens from `next_index` mark the number as a dose, range, percentage or duration."""
    word, following = tokens.get_word(next_index), tokens.get_word(next_index + 1)
    is_dose = word in cues.dose_units and word != "mmol" and following != "/"
    is_range = word in ("-", "–", "/") and following.isdigit()
    return is_dose or is_range or word == "%" or word in cues.duration or any(cues.frequency.find_matches([word]))


def _find_gene_end(tokens: SentenceTokens, end: int) -> int:
    """Return the index at which the text about this gene ends."""
    last = min(len(tokens.words), end + _MAX_RESULT_TOKENS)
    return next(
        (index for index in range(end, last) if _GENE.fullmatch(tokens.originals[index]) or tokens.words[index] == ";"),
        last,
    )


def _extract_alleles(tokens: SentenceTokens, end: int) -> list[str]:
    last = _find_gene_end(tokens, end)
    genotype = tokens.get_text(end, last) if last > end else ""
    return [allele.lower().replace(" ", "") for allele in _ALLELE.findall(genotype)]


def _find_phenotype_start(tokens: SentenceTokens, end: int, cues: CueLexicon) -> int:
    """Return the index of the first content word after the gene's last allele, or else after the gene."""
    words, last = tokens.words, _find_gene_end(tokens, end)
    first_content_index = next(
        (index for index in range(end, last) if words[index] == "*" or not is_result_connector(words[index], cues)),
        last,
    )
    if tokens.get_word(first_content_index + 1) in cues.metabolizer:  # The phenotype comes first.
        return first_content_index
    index = max((index + 2 for index in range(end, last) if words[index] == "*"), default=end)
    if end < index < last and tokens.spans[index - 1][1] == tokens.spans[index][0] and words[index].isalnum():
        index += 1  # The A of *3A.
    while index < last and (is_result_connector(words[index], cues) or words[index] == ","):
        index += 1
    return index
