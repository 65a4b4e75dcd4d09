"""Optical character recognition: page preprocessing, line segmentation and engines."""
