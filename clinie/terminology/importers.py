"""Streaming readers that convert a site's licensed vocabularies to concept rows."""

import csv
import gzip
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from clinie.common.decoding import open_text
from clinie.common.errors import InputError
from clinie.languages import PROFILES, Language
from clinie.tables import open_table
from clinie.terminology.concept_tables import MEDICATION, ConceptRow, escape_alias, normalize_category

_IMPORTED_SYNONYM_WEIGHT = 0.85
_RELATED_WEIGHT = 0.4
_MAX_ALIAS_WORDS = 6
_UMLS_CATEGORIES = {
    **dict.fromkeys(["T121", "T195", "T125", "T127", "T129", "T131"], MEDICATION),
    **dict.fromkeys(["T019", "T020", "T037", "T046", "T047", "T048", "T190", "T191"], "condition"),
    **dict.fromkeys(["T033", "T184"], "event"),
}
_STRENGTH = re.compile(r"\(|\b\d|\b(?:tab|tablets?|cap|capsules?|inj|injection)\b", re.IGNORECASE)
_OBO_TRAILER = re.compile(r" [!{]")
_OBO_SYNONYM = re.compile(r'"((?:[^"\\]|\\.)*)"\s*(\w*)')


def read_vocabulary(path: Path, language: Language) -> Iterator[ConceptRow]:
    """Yield the rows of `path`. The publisher's file name selects the reader; the default is a plain table."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Specify the extracted vocabulary file.")
    name = path.name.lower().removesuffix(".gz")
    readers: dict[str, Callable[[Path], Iterator[ConceptRow]]] = {
        r".*\.obo": read_obo,
        r".*\.xml": _read_drugbank_xml,
        r"rxnconso\.rrf": _read_rxnorm,
        r"mrconso.*\.rrf": lambda path: _read_umls(path, language),
        r"chv.*\.(tsv|txt)": _read_consumer_health,
        r"(drug|ingred)(_ia|_ap|_dr)?\.txt": _read_health_canada,
    }
    reader = next((read for pattern, read in readers.items() if re.fullmatch(pattern, name)), _read_table)
    try:
        yield from (row for row in reader(path) if row.concept)
    except (ElementTree.ParseError, csv.Error, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path} is damaged ({error}). Copy or download it again.") from None


def read_obo(path: Path) -> Iterator[ConceptRow]:
    with open_text(path) as lines:
        stanza: dict[str, list[str]] = defaultdict(list)
        is_term = False
        for line in chain(lines, ["[end]"]):
            if not line.startswith("["):
                tag, _, value = line.partition(":")
                stanza[tag].append(value.strip() if tag == "synonym" else _OBO_TRAILER.split(value)[0].strip())
                continue
            if is_term and stanza["name"] and stanza["is_obsolete"] != ["true"]:
                synonyms = [match.groups() for value in stanza["synonym"] if (match := _OBO_SYNONYM.match(value))]
                name = stanza["name"][0]
                yield _make_row("condition", name, (text for text, scope in synonyms if scope == "EXACT"))
                if related := [text for text, scope in synonyms if scope != "EXACT"]:
                    yield _make_row("condition", name, related, _RELATED_WEIGHT)
            stanza, is_term = defaultdict(list), line.startswith("[Term]")


def _make_row(
    category: str, concept: str, aliases: Iterable[str], weight: float = _IMPORTED_SYNONYM_WEIGHT
) -> ConceptRow:
    """Build a concept row. Short aliases keep their capitals, so that they match only as abbreviations."""
    normalized = (escape_alias(alias if len(alias) <= 4 else alias.lower()) for alias in aliases)
    usable = {alias for alias in normalized if len(alias) > 1 and alias.count(" ") < _MAX_ALIAS_WORDS}
    name = escape_alias(concept.lower())
    return ConceptRow(category, name, weight, sorted(usable - {name}))


def _strip_strength(product: str) -> str:
    """Return the `product` name without its strength and dosage form."""
    return _STRENGTH.split(product, maxsplit=1)[0].strip()


def _read_rows(path: Path, separator: str, min_column_count: int) -> Iterator[list[str]]:
    """Yield the rows of a publisher's headerless file. Only comma-separated files use quoting."""
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if separator == "," else csv.QUOTE_NONE
    with open_text(path) as lines:
        for line_number, cells in enumerate(csv.reader(lines, delimiter=separator, quoting=quoting), 1):
            if len(cells) >= min_column_count:
                yield cells
            elif any(cells):
                raise InputError(
                    f"{path}, line {line_number}: expected {min_column_count} columns. Use the publisher's file "
                    f"as it is."
                )


def _find_sibling_file(path: Path, name: str) -> Path:
    for sibling in path.parent.iterdir():
        if sibling.name.lower().removesuffix(".gz") == name.lower():
            return sibling
    raise InputError(f"{path} needs {name} in the same directory. Extract that file too.")


def _read_drugbank_xml(path: Path) -> Iterator[ConceptRow]:
    with open_text(path) as text:
        depth = 0
        for event, element in ElementTree.iterparse(text, ("start", "end")):
            depth += 1 if event == "start" else -1
            if event == "start" and depth == 1 and not element.tag.endswith("drugbank"):
                raise InputError(f"{path} is not DrugBank's XML. Give other vocabularies as OBO or as a table.")
            if event == "end" and depth == 1:
                name = element.findtext("{*}name", "")
                synonyms = _find_texts(element, "{*}synonyms/{*}synonym")
                brands = _find_texts(element, "{*}international-brands/*/{*}name") + _find_texts(
                    element, "{*}products/*/{*}name"
                )
                mixtures = {
                    mixture.findtext("{*}name")
                    for mixture in element.iterfind("{*}mixtures/*")
                    if "+" in mixture.findtext("{*}ingredients", "")
                }
                single_drug_brands = (_strip_strength(brand) for brand in brands if brand not in mixtures)
                yield _make_row(MEDICATION, name, [*synonyms, *single_drug_brands])
                element.clear()


def _find_texts(element: ElementTree.Element, xpath: str) -> list[str]:
    return [match.text for match in element.iterfind(xpath) if match.text]


def _read_consumer_health(path: Path) -> Iterator[ConceptRow]:
    concept_id, term, umls_name, disparaged = 0, 1, 3, 7
    for _, group in groupby(_read_rows(path, "\t", 8), itemgetter(concept_id)):
        rows = list(group)
        yield _make_row("", rows[0][umls_name], (row[term] for row in rows if row[disparaged] != "yes"))


def _read_umls(path: Path, language: Language) -> Iterator[ConceptRow]:
    """Read only diseases, findings and drugs: the full Metathesaurus would map every word to a concept."""
    umls_code = PROFILES[language].umls_code
    concept_id, language_column, status, spelling, text, suppressed = 0, 1, 2, 4, 14, 16
    types = _read_rows(_find_sibling_file(path, "MRSTY.RRF"), "|", 2)
    categories = {row[0]: _UMLS_CATEGORIES[row[1]] for row in types if row[1] in _UMLS_CATEGORIES}
    for identifier, group in groupby(_read_rows(path, "|", 18), itemgetter(concept_id)):
        rows = [row for row in group if row[language_column] == umls_code and row[suppressed] == "N"]
        if rows and identifier in categories:
            name = max(rows, key=lambda row: (row[status] == "P", row[spelling] == "PF"))[text]
            if name.count(" ") < _MAX_ALIAS_WORDS:
                yield _make_row(categories[identifier], name, (row[text] for row in rows))


def _read_rxnorm(path: Path) -> Iterator[ConceptRow]:
    concept_id, source, term_type, text = 0, 11, 12, 14
    ingredients, brands = {}, {}
    for row in _read_rows(path, "|", 18):
        if row[source] == "RXNORM" and row[term_type] == "IN":
            ingredients[row[concept_id]] = row[text]
        elif row[source] == "RXNORM" and row[term_type] == "BN":
            brands[row[concept_id]] = row[text]
    ingredients_by_product: dict[str, set[str]] = defaultdict(set)
    for row in _read_rows(_find_sibling_file(path, "RXNREL.RRF"), "|", 8):
        # A row says how its second concept relates to its first.
        first, second, relation = row[0], row[4], row[7]
        if relation == "tradename_of" and first in ingredients and second in brands:
            ingredients_by_product[brands[second]].add(ingredients[first])
    return _make_brand_rows(ingredients_by_product.items())


def _read_health_canada(path: Path) -> Iterator[ConceptRow]:
    file_suffix = re.sub(r"^(drug|ingred)|\.gz$", "", path.name.lower())
    drug_code, drug_class, brand, ingredient = 0, 2, 4, 2
    ingredients_by_product: dict[str, set[str]] = defaultdict(set)
    for row in _read_rows(_find_sibling_file(path, f"ingred{file_suffix}"), ",", 3):
        ingredients_by_product[row[drug_code]].add(row[ingredient].partition("(")[0])
    products = (
        row for row in _read_rows(_find_sibling_file(path, f"drug{file_suffix}"), ",", 5) if row[drug_class] == "Human"
    )
    return _make_brand_rows((_strip_strength(row[brand]), ingredients_by_product[row[drug_code]]) for row in products)


def _make_brand_rows(products: Iterable[tuple[str, set[str]]]) -> Iterator[ConceptRow]:
    """Build a row per ingredient. A combination's brand gets less than synonym weight, so it never merges drugs."""
    brands: dict[tuple[str, float], set[str]] = defaultdict(set)
    for brand, ingredients in products:
        for ingredient in ingredients:
            brands[ingredient, _IMPORTED_SYNONYM_WEIGHT if len(ingredients) == 1 else 0.7].add(brand)
    return (_make_row(MEDICATION, name, names, weight) for (name, weight), names in sorted(brands.items()))


def _read_table(path: Path) -> Iterator[ConceptRow]:
    """Read a plain table, such as DrugBank's vocabulary CSV."""
    columns = {
        "concept": ("common name", "term", "label", "name", "generic name"),
        "alias": ("aliases", "synonym", "synonyms", "brand", "brand name"),
        "category": (),
        "weight": (),
        "drugbank id": (),
    }
    with open_table(path, columns=columns, required=("concept", "alias")) as table:
        for row in table:
            try:
                weight = float(row["weight"].replace(",", ".") or _IMPORTED_SYNONYM_WEIGHT)
            except ValueError:
                weight = -1
            if not 0 < weight <= 1:
                raise table.make_error(row.number, f'the weight "{row["weight"]}" is not a number above 0 and up to 1.')
            category = (
                MEDICATION if row["drugbank id"] else normalize_category(row["category"]) or row["category"].lower()
            )
            yield _make_row(category, row["concept"], map(str.strip, re.split(r"[|;\n]", row["alias"])), weight)
