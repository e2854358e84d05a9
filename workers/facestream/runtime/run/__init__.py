"""`facestream run`: the supervisor of a pipeline on one host."""
