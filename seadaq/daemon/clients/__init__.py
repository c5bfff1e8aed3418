"""The sockets through which clients command the daemon, and who is in command."""
