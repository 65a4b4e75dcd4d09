"""ASReview's default model in simulated review. Run by review.py, in ASReview's own environment.

Reads {"texts": [...], "labels": [[row, ...], ...]} and prints how many records each label took to reach 95% recall.
"""

import json
import math
import sys

import numpy as np
import pandas as pd
from asreview import ActiveLearningCycle
from asreview.models.models import get_ai_config

task = json.load(sys.stdin)
cycle = ActiveLearningCycle.from_meta(get_ai_config()["value"])
features = cycle.transform(pd.DataFrame({"title": "", "abstract": task["texts"]}))
costs = []
for label_index, positives in enumerate(task["labels"]):
    targets, rng = np.zeros(len(task["texts"]), int), np.random.RandomState(label_index)
    targets[positives] = 1
    # ASReview needs one positive and one negative to start, so seed it with one of each.
    reviewed = [rng.choice(positives), rng.choice(np.flatnonzero(targets == 0))]
    while targets[reviewed].sum() < math.ceil(0.95 * len(positives)):
        cycle.fit(features[reviewed], targets[reviewed])
        unreviewed = np.setdiff1d(np.arange(len(targets)), reviewed)
        reviewed.append(unreviewed[cycle.rank(features[unreviewed])[0]])
    costs.append(len(reviewed))
print(json.dumps(costs))
