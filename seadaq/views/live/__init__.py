"""The window of `seadaq plot`. Only `traces` and `source` import without Qt."""
