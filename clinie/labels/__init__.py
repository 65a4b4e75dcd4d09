"""Label sheets and reviewers' decisions, under one label identity."""
