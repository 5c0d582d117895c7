"""Blind mode: a node is called once, on a masked input, and its result gets the real values back.

Each module imports only those below it:

    check         a blind call of a `Call`, whether it returns a result or a stream
    blinding      `Blinding`: mask, admit, restore, record
    audit         the audited sample, in which stand-ins go through the agents
    pieces        restores a stream whose pieces are text or objects
    attachments   an attached file as text
"""
