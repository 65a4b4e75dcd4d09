"""Training, scoring and evaluation of classifiers from record-level labels."""
