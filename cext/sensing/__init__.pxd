"""From raw readings to angles, velocities and torques."""
