"""`biasbreaker scan`: the guard, tried on a user's own files."""
