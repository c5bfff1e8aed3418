"""Commands that analyse a file."""
