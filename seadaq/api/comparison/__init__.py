"""`compare`, which `seadaq compare` calls."""
