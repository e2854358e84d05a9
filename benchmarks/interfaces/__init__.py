"""Every interface on small and large inputs: time and memory should grow no faster than they do."""
