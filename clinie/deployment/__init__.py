"""Offline bundles, installation checks and model downloads."""
