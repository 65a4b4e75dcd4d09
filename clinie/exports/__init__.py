"""Writers for other tools' formats, and the identifier scan that precedes sharing."""
