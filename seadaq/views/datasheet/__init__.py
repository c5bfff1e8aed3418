"""The datasheet: one HTML file that needs nothing else."""
