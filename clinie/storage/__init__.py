"""The project directory: layout, settings, stores and lock. No other package constructs its paths."""
