"""What needs no Redis: replaying, drawing, explaining and probing."""
