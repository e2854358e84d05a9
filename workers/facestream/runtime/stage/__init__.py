"""The workers of difference, scan, verify and arbitrate, and the one loop that they share."""
