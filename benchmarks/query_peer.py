"""medspaCy with its default rules and the bare term. Reads (text, term) pairs as JSON; run by query.py."""

import json
import sys
import time

import medspacy
from loguru import logger
from medspacy.ner import TargetRule
from medspacy.target_matcher import TargetMatcher

logger.remove()
jobs = json.load(sys.stdin)
pipeline = medspacy.load(language_code=sys.argv[1], medspacy_enable=["medspacy_pyrush", "medspacy_context"])
sentencizer, context = (pipeline.get_pipe(name) for name in ("medspacy_pyrush", "medspacy_context"))
# One matcher per term, since a longer match would suppress another term nested in it.
matchers = {term: TargetMatcher(pipeline) for term in {term for _, term in jobs}}
for term, matcher in matchers.items():
    matcher.add(TargetRule(term, "TERM"))
start = time.monotonic()
answers = [
    any(
        not (entity._.is_negated or entity._.is_family or entity._.is_hypothetical)
        for entity in context(matchers[term](sentencizer(pipeline.make_doc(text)))).ents
    )
    for text, term in jobs
]
json.dump({"answers": answers, "seconds": time.monotonic() - start}, sys.stdout)
