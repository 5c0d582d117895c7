"""Read a string once: its normalised text, its labelled fields, and what no edit may touch."""
