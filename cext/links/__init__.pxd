"""What each driver sends and parses in a tick."""
