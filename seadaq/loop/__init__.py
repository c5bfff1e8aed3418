"""What Python computes for the compiled loop: its settings, thresholds and requests."""
