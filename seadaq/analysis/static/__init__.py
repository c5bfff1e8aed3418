"""Efficiency, the spring's curve and the step response, from settled holds."""
