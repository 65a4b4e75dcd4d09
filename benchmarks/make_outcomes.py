"""Write a synthetic study with dated notes and outcomes. Every patient is fictional.

usage: python benchmarks/make_outcomes.py OUT_DIR [--patients 2400] [--words 47000000] [--language en|nl] [--seed 0]

Warning signs become more frequent as an outcome nears. Controls deny the same signs, or have relatives with them, so
counting words is not enough. Notes continue after the outcome and mention it.
"""

import argparse
import csv
import datetime
import math
import random
from itertools import accumulate
from pathlib import Path

from clinie.common.resources import read_lexicon_lines

WARNING_SIGNS = {
    "en": "agitation|paranoia|hallucinations|insomnia|aggression|suicidal ideation|confusion|delusions",
    "nl": "agitatie|achterdocht|hallucinaties|slapeloosheid|agressie|suïcidaliteit|verwardheid|wanen",
}
UNRELATED_SYMPTOMS = {
    "en": "headache|nausea|constipation|back pain|cough|tremor|dry mouth|dizziness|fatigue|rash",
    "nl": "hoofdpijn|misselijkheid|obstipatie|rugpijn|hoesten|tremor|droge mond|duizeligheid|vermoeidheid|huiduitslag",
}
AFFIRMED = {
    "en": ["Reports {}.", "There is {} today.", "Staff noted {}.", "No improvement in the {}."],
    "nl": ["Meldt {}.", "Er is sprake van {}.", "Vandaag {}.", "Geen verbetering van de {}."],
}
NOT_AFFIRMED = {
    "en": [
        "Denies {}.",
        "There is no {} today.",
        "Staff noted no {}.",
        "Her brother has {}.",
        "Will call if there is {}.",
    ],
    "nl": [
        "Ontkent {}.",
        "Er is geen sprake van {}.",
        "Vandaag geen {}.",
        "Haar broer heeft {}.",
        "Belt indien er {} is.",
    ],
}
POST_OUTCOME_SENTENCE = {"en": "Was admitted involuntarily.", "nl": "Werd gedwongen opgenomen."}
# Not a medical concept, so only a model with word features can use it.
NON_MEDICAL_SIGN = {"en": "The landlord phoned again.", "nl": "De verhuurder belde opnieuw."}
PREVALENCE = 0.08
WORDS_PER_NOTE = 200


class NoteGenerator:
    def __init__(self, language, rng):
        self.language, self.rng = language, rng
        self.signs = WARNING_SIGNS[language].split("|")
        self.unrelated_symptoms = UNRELATED_SYMPTOMS[language].split("|")
        rows = (line.split("\t") for line in read_lexicon_lines(language, "spelling/general.tsv"))
        ranked = [word for word, _ in sorted(rows, key=lambda row: -float(row[1])) if word.isalpha() and len(word) > 3]
        self.filler = ranked[300:12_000]
        self.cumulative_weights = list(accumulate(1 / (rank + 20) for rank in range(len(self.filler))))

    def generate_note(self, risk, is_after):
        rng, language = self.rng, self.language
        words = rng.choices(self.filler, cum_weights=self.cumulative_weights, k=WORDS_PER_NOTE - 20)
        lines = [f"The {' '.join(words[index : index + 11])}." for index in range(0, len(words), 12)]
        for sign in rng.sample(self.signs, 2):
            lines.append(rng.choice((AFFIRMED if rng.random() < risk else NOT_AFFIRMED)[language]).format(sign))
        lines.append(
            rng.choice(rng.choice((AFFIRMED, NOT_AFFIRMED))[language]).format(rng.choice(self.unrelated_symptoms))
        )
        lines += [NON_MEDICAL_SIGN[language]] * (rng.random() < risk / 4) + [POST_OUTCOME_SENTENCE[language]] * is_after
        rng.shuffle(lines)
        return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--patients", type=int, default=2400)
    parser.add_argument("--words", type=int, default=47_000_000)
    parser.add_argument("--language", choices=WARNING_SIGNS, default="en")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng = random.Random(args.seed)
    generator, mean_note_count = NoteGenerator(args.language, rng), args.words / args.patients / WORDS_PER_NOTE
    args.out.mkdir(parents=True, exist_ok=True)
    with (
        (args.out / "notes.csv").open("w", encoding="utf-8", newline="") as notes_file,
        (args.out / "outcomes.csv").open("w", encoding="utf-8", newline="") as outcomes_file,
    ):
        notes, outcomes = csv.writer(notes_file), csv.writer(outcomes_file)
        notes.writerow(["record_id", "date", "text"])
        outcomes.writerow(["record_id", "outcome", "date", "sex"])
        for patient in range(args.patients):
            start = datetime.date(2012, 1, 1) + datetime.timedelta(rng.randrange(2000))
            duration_days = rng.randrange(400, 900)
            outcome = rng.randrange(250, duration_days) if rng.random() < PREVALENCE else None
            baseline_risk, peak_risk = rng.betavariate(2, 14), rng.uniform(0.1, 0.8)
            for day in sorted(
                rng.sample(
                    range(duration_days), min(duration_days, max(3, round(mean_note_count * rng.uniform(0.4, 1.6))))
                )
            ):
                is_before = outcome is not None and day < outcome
                risk = baseline_risk + (0.03 + peak_risk * math.exp((day - outcome) / 30) if is_before else 0)
                text = generator.generate_note(risk, outcome is not None and not is_before)
                notes.writerow([f"P{patient:05}", start + datetime.timedelta(day), text])
            date = start + datetime.timedelta(outcome) if outcome else ""
            outcomes.writerow([f"P{patient:05}", int(bool(outcome)), date, rng.choice("FM")])


if __name__ == "__main__":
    main()
