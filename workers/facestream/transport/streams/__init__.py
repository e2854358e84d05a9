"""What users send and read."""
