"""A real joint's flaws, from its equations of motion, fitted to static and dynamic records."""
