"""Results as text and JSON, and the daemon's panel in a terminal."""
