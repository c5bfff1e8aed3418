"""The subscriber that writes the recordings."""
