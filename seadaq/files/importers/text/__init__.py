"""Reading tables that are saved as text."""
