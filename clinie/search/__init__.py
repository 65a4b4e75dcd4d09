"""The sentence index and alias matching: from a term to its mentions in the clean text."""
