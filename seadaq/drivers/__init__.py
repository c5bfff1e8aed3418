"""The motor drivers: their table, ports and handshakes."""
