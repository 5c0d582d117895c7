"""Experiments on a user's own files.

    inputs    the documents of a folder or a table
    agents    a user's function, or a model that is asked one question
    runner    works through the inputs side by side, with progress, a journal and resuming
    display   what the commands print
    preview   `biasbreaker scan` with no agent
    scan      `biasbreaker scan` with one

An experiment is a function from one input to a `runner.Result`, and a summary of the results: see `scan`.
Import from the modules, never from this package, and never from the root package within it.
"""
