"""A fleet under faults, and a checker of what it wrote: `python -m infra.chaos`. See docs/figures.md."""
