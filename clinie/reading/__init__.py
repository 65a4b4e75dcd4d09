"""Extraction of raw text pages from documents and tables."""
