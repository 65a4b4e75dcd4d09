"""Concepts, and the aliases that name them in charts."""
