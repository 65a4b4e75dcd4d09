"""Spelling correction of the text outside identifiers."""
