"""The default model: evidence features for each (label, record) pair, and one classifier shared by all labels."""
