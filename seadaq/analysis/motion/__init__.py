"""Results of a joint in motion: cyclic work, and the output impedance."""
