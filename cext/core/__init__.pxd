"""The loop, the tick, and their queues to Python."""
