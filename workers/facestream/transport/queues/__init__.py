"""The queues between stages, and the commit that moves frames along them."""
