"""Writing, opening and recovering recordings."""
