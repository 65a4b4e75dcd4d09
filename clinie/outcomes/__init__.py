"""Prediction of a dated outcome from the preceding notes."""
