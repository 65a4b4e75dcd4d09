"""One module per command. Expensive imports are inside the command function, to keep `--help` fast."""
