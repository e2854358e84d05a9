"""What a process reports about itself: metrics, health and logs."""
