"""Only other extensions call this one."""
