"""The gate and the guards. Their thresholds come from seadaq/loop/thresholds.py."""
