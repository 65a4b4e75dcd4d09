"""De-identification. Each recognizer reads a tokenized page and yields identifier spans."""
