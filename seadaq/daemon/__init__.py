"""Opens the device, runs the loop, publishes samples and accepts commands."""
