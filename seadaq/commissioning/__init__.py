"""`seadaq calibrate`: experiments that size one another, from the wiring check to a tuned loop."""
