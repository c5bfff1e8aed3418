"""The motor drivers: their ports and handshakes. Their table is bench/driver_table.py."""
