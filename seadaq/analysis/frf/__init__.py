"""Frequency responses: their estimators, and the bandwidth that follows from one."""
