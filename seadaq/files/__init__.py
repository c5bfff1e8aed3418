"""Reading and writing recordings, importing tables from other programs, and export."""
