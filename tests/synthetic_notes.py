"""Seeded generator of short fictional notes with known labels."""

import random

FILLER_SENTENCES = [
    "Attended on time and was well groomed.",
    "We reviewed the plan for the coming month.",
    "Work is going reasonably well.",
    "She walks the dog every evening.",
    "Blood tests are due in spring.",
    "He will return in six weeks.",
]
# The last label's name never occurs in the text, so its phrase can be learned only from record labels.
POSITIVE_SENTENCES = {
    ("event", "sedation"): ["Reports sedation.", "Feels drowsy at work."],
    ("event", "tremor"): ["Has a fine tremor."],
    ("medication", "lithium"): ["Continues lithium.", "Takes Carbolith at night."],
    ("condition", "asthma"): ["Known asthma."],
    ("event", "code purple"): ["Describes velvet elbows."],
}
HARD_NEGATIVES = [
    "Denies sedation.",
    "No tremor.",
    "Her sister takes lithium.",
    "Mother has asthma.",
    "Denies velvet elbows.",
]


def generate_notes(record_count, seed=0):
    """Return `{record_id: text}` and `{record_id: label keys}` for `record_count` records."""
    rng, notes, targets = random.Random(seed), {}, {}
    for index in range(record_count):
        record_id = f"R{index:03}"
        targets[record_id] = [key for key in POSITIVE_SENTENCES if rng.random() < 0.25]
        lines = [*rng.sample(FILLER_SENTENCES, 3), *(rng.choice(POSITIVE_SENTENCES[key]) for key in targets[record_id])]
        lines += [
            hard_negative
            for key, hard_negative in zip(POSITIVE_SENTENCES, HARD_NEGATIVES, strict=True)
            if key not in targets[record_id] and rng.random() < 0.1
        ]
        rng.shuffle(lines)
        notes[record_id] = "\n".join([*lines, f"Pulse {index + 60}."])
    return notes, targets


def build_label_rows(targets, record_ids):
    rows = [(record_id, *key) for record_id in record_ids for key in targets[record_id] or [("", "")]]
    return [("record_id", "category", "label"), *rows]
