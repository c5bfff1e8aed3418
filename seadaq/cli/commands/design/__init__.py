"""Commands that design and check an actuator or a controller."""
