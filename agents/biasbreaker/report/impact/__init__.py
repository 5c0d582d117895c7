"""`biasbreaker impact`: selection rates and impact ratios, by attribute and by intersection."""
