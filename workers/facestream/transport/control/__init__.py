"""Which workers are alive, what each owns, and the settings that they share."""
