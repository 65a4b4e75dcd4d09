import datetime
import random

import pytest
from studies import Study

WORDS = {
    "en": "garden music letter window coffee travel winter kitchen friend market bicycle reading evening holiday",
    "nl": "tuin muziek brief raam koffie reizen winter keuken vriend markt fiets lezen avond vakantie",
}
START_DATE = datetime.date(2018, 1, 1)


@pytest.fixture(scope="module")
def dated_study_factory(tmp_path_factory):
    """Factory for studies of fictional patients with weekly notes; a quarter of the patients are cases.

    `generate_suffix(rng, days_to_outcome)` is appended to each note; `days_to_outcome` is None for a control.
    """

    def make_study(generate_suffix, patient_count=160, language="en", get_week_count=lambda outcome_week: 30):
        rng, words = random.Random(0), WORDS[language].split()
        notes, outcomes = [("record_id", "date", "text")], [("record_id", "outcome", "date", "Ward")]
        for patient in range(patient_count):
            start = START_DATE + datetime.timedelta(rng.randrange(700))
            outcome_week = rng.randrange(8, 22) if patient % 4 == 0 else None
            for week in range(get_week_count(outcome_week)):
                text = " ".join(rng.choices(words, k=10))
                text += f". {generate_suffix(rng, outcome_week and 7 * (outcome_week - week))}"
                notes.append((f"P{patient}", start + datetime.timedelta(7 * week), text))
            date = start + datetime.timedelta(7 * outcome_week) if outcome_week else ""
            outcomes.append((f"P{patient}", int(bool(date)), date, "Unique" if patient == 5 else "AB"[patient % 3 > 0]))
        study = Study.create(tmp_path_factory.mktemp("outcomes") / "study", language)
        study.run("import", study.write_table("notes.csv", [*notes, ("P1", "", "An undated note.")]))
        study.run("clean")
        study.outcomes = outcomes
        study.outcomes_path = study.write_table("outcomes.csv", outcomes)
        return study

    return make_study


def make_signal_generator(affirmed, denied):
    """Return a suffix generator that mostly yields `affirmed` in the 21 days before an outcome, else `denied`."""
    return lambda rng, days: affirmed if rng.random() < (0.9 if days and 0 < days <= 21 else 0.03) else denied


@pytest.fixture(scope="module")
def signal_study(dated_study_factory):
    return dated_study_factory(make_signal_generator("Not sleepy; has agitation.", "Sleepy; has not agitation."))


@pytest.fixture(scope="module")
def dutch_signal_study(dated_study_factory):
    return dated_study_factory(
        make_signal_generator("Wel agitatie, geen koorts.", "Wel koorts, geen agitatie."), 80, "nl"
    )
