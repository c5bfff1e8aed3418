"""Step responses and free decays."""
