"""Cython sources. `core/module.pyx` and `plant/module.pyx` are the two extensions."""
