"""Language-independent text processing: tokens, phrases, placeholders, dates and units."""
