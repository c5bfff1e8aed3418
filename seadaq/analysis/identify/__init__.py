"""The plant's parameters, identified from dynamic records."""
