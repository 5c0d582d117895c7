"""Gateways under steady mixed traffic, with restarts and a failing model. `make soak` runs it."""
