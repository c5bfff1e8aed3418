"""From accepted results to a calibration."""
