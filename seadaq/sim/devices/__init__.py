"""One emulated device for each driver."""
