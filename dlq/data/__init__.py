"""Users' samples and labels, from files or arrays."""
