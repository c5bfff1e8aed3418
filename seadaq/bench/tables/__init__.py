"""The tables of the bench file."""
