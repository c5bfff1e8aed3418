"""Commands that analyse or convert a file."""
