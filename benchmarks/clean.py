"""Benchmark `clinie clean` against philter-lite: leaked identifiers, altered non-identifier words, and speed.

usage: python benchmarks/clean.py DATA_DIR [--charts DIR] [--peer PYTHON] [--only quality|speed]

docs/benchmarks/cleaning.md describes the data and how to set up the peer.
"""

import argparse
import csv
import json
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from clinie.cleaning.placeholders import PLACEHOLDER_PATTERN
from clinie.common.executors import count_available_cores

csv.field_size_limit(2**31 - 1)
PEER_WORD_COUNT = 200_000
"""Number of words on which the peer is timed; the full charts would take it about 15 minutes."""
# Tokens of an annotated identifier that are not identifying by themselves.
NON_IDENTIFYING = re.compile(
    r".|(19|20)\d\d|dr|mrs?|ms|miss|st|mt|th|nd|rd|of|the|and|at|in|on|for|van|de[nr]?|het|dhr|mw|mevr(ouw)?|meneer"
    r"|hospital|ziekenhuis|clinic|med(ical)?|cent(er|re)|ctr|health(care)?|care|system|group|office|institute"
    r"|general|university|memorial|regional|community|county|city|street|cancer|heart|children"
    r"|mrn|id|no|number|patient|last|next|this|ago|week|month|year|www|https?|com|org|nl"
)


def split_words(text):
    return re.findall(r"[^\W_]+", text.lower())


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def run_clinie(*args, cwd):
    command = [sys.executable, "-m", "clinie", *map(str, args)]
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, encoding="utf-8").stdout


@contextmanager
def create_temporary_project(table, language="en"):
    with tempfile.TemporaryDirectory() as directory:
        run_clinie("init", ".", "--language", language, cwd=directory)
        run_clinie("import", table, cwd=directory)
        yield Path(directory)


def mask_with_clinie(texts, language="en"):
    with tempfile.TemporaryDirectory() as directory:
        table = Path(directory, "notes.jsonl")
        table.write_text("".join(json.dumps({"record_id": f"{n}x", "text": t}) + "\n" for n, t in enumerate(texts)))
        with create_temporary_project(table, language) as study:
            run_clinie("clean", cwd=study)
            rows = json.loads(run_clinie("show", "--format", "json", cwd=study))
    cleaned = {row["record_id"]: PLACEHOLDER_PATTERN.sub(" ", row["text"]) for row in rows}
    return [cleaned[f"{index}x"] for index in range(len(texts))]


def mask_with_peer(python, texts):
    command = [python, Path(__file__).with_name("clean_peer.py"), str(count_available_cores())]
    return json.loads(
        subprocess.run(command, input=json.dumps(texts), check=True, stdout=subprocess.PIPE, text=True).stdout
    )


def report_masking_errors(cases, outputs):
    identifier_count = leaked_count = other_word_count = altered_count = 0
    for case, output in zip(cases, outputs, strict=True):
        reference, output_counts = case.get("truth", case["text"]), Counter(split_words(output))
        identifier_offsets = {offset for start, end, _ in case["identifiers"] for offset in range(start, end)}
        non_identifier_counts = Counter(
            split_words(
                "".join(
                    " " if offset in identifier_offsets else character for offset, character in enumerate(reference)
                )
            )
        )
        aligned_tokens = list(zip(re.finditer(r"\S+", reference), case["text"].split(), strict=False))
        for start, end, _ in case["identifiers"]:
            spellings = {word for word in split_words(reference[start:end]) if not NON_IDENTIFYING.fullmatch(word)}
            for reference_token, ocr_token in aligned_tokens:
                if (
                    reference_token.start() < end
                    and start < reference_token.end()
                    and spellings & set(split_words(reference_token[0]))
                ):
                    spellings |= set(split_words(ocr_token)) - set(split_words(reference_token[0]))
            identifier_count += 1
            leaked_count += any(output_counts[word] > non_identifier_counts[word] for word in spellings)
        for word, count in non_identifier_counts.items():
            if len(word) > 2 and word.isalpha():
                other_word_count += count
                altered_count += max(count - output_counts[word], 0)
    return (
        f"{format_ratio(leaked_count, identifier_count)} leaked, "
        f"{format_ratio(altered_count, other_word_count)} other words damaged"
    )


def report_changed_words(texts, outputs):
    """Report altered words in a set without identifier annotations. A word is ordinary if it occurs in lower case."""
    lowercase_words = {word for text in texts for word in re.findall(r"[^\W_]+", text) if word.islower()}
    input_counts, missing_counts = Counter(), Counter()
    for text, output in zip(texts, outputs, strict=True):
        counts = Counter(word for word in split_words(text) if len(word) > 2 and word.isalpha())
        input_counts += counts
        missing_counts += counts - Counter(split_words(output))
    lowercase_ratio = format_ratio(
        *(sum(counts[word] for word in lowercase_words) for counts in (missing_counts, input_counts))
    )
    return (
        f"{lowercase_ratio} ordinary words changed; with names and months "
        f"{format_ratio(missing_counts.total(), input_counts.total())}"
    )


def format_ratio(numerator, denominator):
    return f"{numerator / denominator:.2%} ({numerator:,} of {denominator:,})"


def measure_quality(data_directory, peer_python):
    for name in "english", "english_noisy", "dutch":
        cases = list(map(json.loads, (data_directory / "deid" / f"{name}.jsonl").read_text("utf-8").splitlines()))
        texts = [case["text"] for case in cases]
        print(
            f"{name}, clinie: "
            f"{report_masking_errors(cases, mask_with_clinie(texts, 'nl' if name == 'dutch' else 'en'))}"
        )
        if peer_python and name != "dutch":
            print(f"{name}, philter-lite: {report_masking_errors(cases, mask_with_peer(peer_python, texts)['texts'])}")
    for name in "notes", "cdr", "psytar":
        texts = [row["text"] for row in read_csv(data_directory / name / "notes.csv")]
        print(f"{name}, clinie: {report_changed_words(texts, mask_with_clinie(texts))}")


def measure_speed(charts_directory, peer_python):
    with create_temporary_project(charts_directory / "notes.csv") as study:
        start = time.monotonic()
        run_clinie("clean", cwd=study)
        seconds = time.monotonic() - start
        peak_megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (
            2**20 if sys.platform == "darwin" else 2**10
        )
        identifiers = (charts_directory / "identifiers.txt").read_text("utf-8").lower().encode().split()
        public_paths = [path for path in study.rglob("*") if path.is_file() and study / "private" not in path.parents]
        contents = [(path.name.encode() + path.read_bytes()).lower() for path in public_paths]
        leaked_count = sum(any(identifier in content for content in contents) for identifier in identifiers)
    texts = [row["text"] for row in read_csv(charts_directory / "notes.csv")]
    word_count = sum(len(text.split()) for text in texts)
    print(
        f"clinie: {word_count:,} words in {seconds:.1f} s, {word_count / seconds:,.0f} a second, largest "
        f"process {peak_megabytes:.0f} MB"
    )
    print(f"clinie: {leaked_count} of {len(identifiers)} identifiers are found outside private/")
    if peer_python:
        sample = texts[:: max(word_count // PEER_WORD_COUNT, 1)]
        rate = sum(len(text.split()) for text in sample) / mask_with_peer(peer_python, sample)["seconds"]
        print(f"philter-lite: {rate:,.0f} words a second; clinie is {word_count / seconds / rate:.1f} times as fast")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path, help="holds deid/, notes/, cdr/ and psytar/")
    parser.add_argument("--charts", type=Path, help="holds a large notes.csv, and its identifiers.txt")
    parser.add_argument("--peer", help="a Python that has philter-lite")
    parser.add_argument("--only", choices=["quality", "speed"])
    options = parser.parse_args()
    if options.charts and options.only != "quality":
        measure_speed(options.charts.resolve(), options.peer)
    if options.only != "speed":
        measure_quality(options.data.resolve(), options.peer)
