"""The public functions and their results. Each command calls one, so both give the same."""
