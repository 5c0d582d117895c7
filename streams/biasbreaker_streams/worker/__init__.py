"""The Faust worker: a transactional shell around the pure core. See docs/architecture.md.

Importing this package loads no Faust; `app` does.
"""
