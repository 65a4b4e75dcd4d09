"""One plug-in of each kind."""

import json
import re

from clinie.learning.methods import Fitted, Score
from clinie.reading.words import Word


def find_freezer_boxes(text, language):
    """This site's samples lie in boxes such as "the yellow box", and a box leads to a patient."""
    for found in re.finditer(r"the (\w+) box", text):
        yield found.start(1), found.end(1), "ID"


def read_sparse_text(grey, letter, options):
    """This machine's Tesseract, in its mode for scattered words."""
    import pytesseract

    found = pytesseract.image_to_data(grey, config="--psm 11", output_type="dict")
    columns = (found[name] for name in ("text", "left", "top", "width", "height", "conf"))
    return [
        Word(text, left, top, left + width, top + height, confidence / 100)
        for text, left, top, width, height, confidence in zip(*columns, strict=True)
        if text.strip()
    ]


class BaseRate:
    """Gives every record the share of positives in the label sheet."""

    def __init__(self, rates):
        self.rates = rates

    @classmethod
    def fit(cls, corpus, target_labels, auxiliary_labels, plan, progress):
        model = cls({str(label.key): len(label.positives) / (len(label.labelled) or 1) for label in target_labels})
        keys = [label.key for label in target_labels]
        return Fitted(model, held_out={key: {} for key in keys}, thresholds=dict.fromkeys(keys, 0.5))

    def score(self, corpus, keys, study_codes, progress):
        return {key: dict.fromkeys(study_codes, Score(self.rates[str(key)])) for key in keys}

    def save(self, directory):
        (directory / "rates.json").write_text(json.dumps(self.rates))

    @classmethod
    def load(cls, directory):
        return cls(json.loads((directory / "rates.json").read_text()))
