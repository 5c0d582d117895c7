"""Experiments on a user's own files.

    inputs       the documents of a folder or a table
    agents       a user's function, or a model that is asked one question
    runner       works through the inputs side by side, with progress, a journal and resuming
    display      what the commands print

    preview      `biasbreaker scan` with no agent
    scan         `biasbreaker scan` with one

    experiment   `measure`: what to draw next, and the verdict. It uses the rest in this order:
    cases        a file's versions
    calls        the agents' answers to them
    quantities   the numbers and rates in those answers
    gaps         their paired differences
    intervals    the statistics
    results      what is returned
    formats      how it is shown

`biasbreaker.measure` is the function, so import from the modules, never from this package.
"""
