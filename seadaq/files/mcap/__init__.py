"""The MCAP container that holds a recording."""
