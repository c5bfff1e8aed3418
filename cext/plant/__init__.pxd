"""The simulated joint and device, and the model that identification fits."""
