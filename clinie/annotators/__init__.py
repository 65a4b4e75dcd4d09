"""Annotation of a mention in its sentence: negation, experiencer, medication status and lab results."""
