"""Connections to Redis, the names of keys, and scripts."""
