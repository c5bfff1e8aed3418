"""Commands that subscribe to the daemon's stream."""
