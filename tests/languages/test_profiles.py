"""Code outside `clinie.languages` reads a profile field, and never tests which language it has."""

import ast
from pathlib import Path

import pytest

import clinie
from clinie.languages import PROFILES

PACKAGE_DIRECTORY = Path(clinie.__file__).parent
LANGUAGE_NAMES = {profile.display_name.lower() for profile in PROFILES.values()}


def is_language_code(node):
    return isinstance(node, ast.Constant) and node.value in PROFILES


def is_language_test(node):
    match node:
        case ast.Compare(left=left, comparators=comparators):
            # "en" is also a Dutch word, so a collection counts only if it consists of language codes.
            operands = (getattr(operand, "elts", None) or [operand] for operand in (left, *comparators))
            return any(all(map(is_language_code, elements)) for elements in operands)
        case ast.Dict(keys=keys):
            return any(map(is_language_code, keys))
        case ast.MatchValue(value=value) | ast.IfExp(body=value):
            return is_language_code(value)
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name.lower().removeprefix("is_") in LANGUAGE_NAMES
    return False


def find_language_tests(source):
    return [node.lineno for node in ast.walk(ast.parse(source)) if is_language_test(node)]


@pytest.mark.parametrize(
    "source",
    [
        'language == "nl"',
        '"en" != language',
        'language in ("nl",)',
        '{"en": 1, "nl": 2}',
        "gazetteer.is_dutch",
        "profile is DUTCH",
        'match language:\n case "nl": pass',
    ],
)
def test_language_test_is_detected(source):
    assert find_language_tests(source)


def test_only_the_languages_package_tests_the_language():
    line_numbers_by_module = {
        path.relative_to(PACKAGE_DIRECTORY).as_posix(): line_numbers
        for path in PACKAGE_DIRECTORY.rglob("*.py")
        if path.parent.name != "languages" and (line_numbers := find_language_tests(path.read_text("utf-8")))
    }
    assert not line_numbers_by_module
