"""Accuracy on the held-out set. Only totals are asserted and printed, never a case. See README.md."""

import re
from difflib import SequenceMatcher
from pathlib import Path

import pytest
from studies import Study

MIN_ASSERTION_ACCURACY = {"en": 181 / 196, "nl": 70 / 80}
MAX_LEAK_RATE = {"en": 4 / 104, "nl": 2 / 49}
MAX_DAMAGE_RATE = {"en": 7 / 93, "nl": 2 / 36}
MIN_TRAINED_F1 = 0.88

PLACEHOLDER_PATTERN = r"\[[A-Z]+-\d+\]"
TOKEN_PATTERN = re.compile(rf"{PLACEHOLDER_PATTERN}|[^\W_]+")
SEGMENT_PATTERN = re.compile(r"\[(?P<identifier>.*?)\]|\{(?P<medical>.*?)\}|(?P<plain>[^\[{]+)")


def read_cases(file_name):
    """Return `{record_id: fields}`, with one record for each line of `file_name`."""
    lines = Path(__file__).with_name(file_name).read_text("utf-8").splitlines()
    return {f"CASE{index:03}": line.replace(r"\n", "\n").split("|") for index, line in enumerate(lines)}


def compute_rate(metric_name, outcomes):
    """Return the proportion of true values in `outcomes`, and print it for `pytest -rP`."""
    rate = sum(outcomes) / len(outcomes)
    print(f"{metric_name}: {sum(outcomes)}/{len(outcomes)} = {rate:.3f}")
    return rate


def iter_span_outcomes(marked_text, clean_text):
    """Yield `(span_type, token_outcomes)` for each segment. A token is "kept", "masked" or "changed"."""
    spans = [
        (match.lastgroup, TOKEN_PATTERN.findall(match[match.lastgroup]))
        for match in SEGMENT_PATTERN.finditer(marked_text)
    ]
    raw_tokens, clean_tokens = [token for _, tokens in spans for token in tokens], TOKEN_PATTERN.findall(clean_text)
    outcomes = []
    for operation, start, end, clean_start, clean_end in SequenceMatcher(
        a=raw_tokens, b=clean_tokens, autojunk=False
    ).get_opcodes():
        is_masked = re.search(PLACEHOLDER_PATTERN, " ".join(clean_tokens[clean_start:clean_end]))
        outcomes += ["kept" if operation == "equal" else "masked" if is_masked else "changed"] * (end - start)
    remaining_outcomes = iter(outcomes)
    for span_type, tokens in spans:
        yield span_type, {next(remaining_outcomes) for _ in tokens}


@pytest.mark.parametrize("language", ["en", "nl"])
def test_assertion_accuracy(tmp_path, language):
    cases = read_cases(f"assertions-{language}.txt")
    study = Study.create(tmp_path / "study", language).load({record: text for record, (*_, text) in cases.items()})
    rows = study.rows("query", *sorted({term for _, term, _ in cases.values()}))
    positives = {(row["record_id"], row["term"]) for row in rows}
    accuracy = compute_rate(
        "assertion accuracy",
        [((record, term) in positives) == (sign == "+") for record, (sign, term, _) in cases.items()],
    )
    assert accuracy >= MIN_ASSERTION_ACCURACY[language]


@pytest.mark.parametrize("language", ["en", "nl"])
def test_leak_and_damage_rates(tmp_path, language):
    cases = read_cases(f"identifiers-{language}.txt")
    notes = {record: re.sub(r"[\[\]{}]", "", text) for record, (text,) in cases.items()}
    study = Study.create(tmp_path / "study", language).load(notes)
    clean_texts = {row["record_id"]: row["text"] for row in study.rows("show", "--stage", "clean")}
    spans = [span for record, (text,) in cases.items() for span in iter_span_outcomes(text, clean_texts[record])]
    leak_rate = compute_rate(
        "leak rate", [outcomes != {"masked"} for span_type, outcomes in spans if span_type == "identifier"]
    )
    damage_rate = compute_rate(
        "damage rate", [outcomes != {"kept"} for span_type, outcomes in spans if span_type == "medical"]
    )
    assert leak_rate <= MAX_LEAK_RATE[language]
    assert damage_rate <= MAX_DAMAGE_RATE[language]


def test_trained_f1(tmp_path):
    cases = read_cases("records.txt")
    study = Study.create(tmp_path / "study").load({record: text for record, (*_, text) in cases.items()})
    sheet = [(record, ";".join(labels.split())) for record, (split, labels, _) in cases.items() if split == "train"]
    study.run("labels", "import", study.write_table("labels.csv", [("record_id", "label"), *sheet]))
    study.run("train")
    test_labels = {record: labels.split() for record, (split, labels, _) in cases.items() if split == "test"}
    expected = {(record, label) for record, labels in test_labels.items() for label in labels}
    actual = {(row["record_id"], row["label"]) for row in study.rows("predict") if row["record_id"] in test_labels}
    f1 = 2 * len(actual & expected) / (len(actual) + len(expected))
    print(f"trained F1: {f1:.3f} ({len(actual & expected)} correct, {len(actual)} predicted, {len(expected)} expected)")
    assert f1 >= MIN_TRAINED_F1
