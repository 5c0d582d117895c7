"""Blind mode on the wire.

call        masks a request, sends it once, and records how it ended
restoring   puts real values into a reply, whole or event by event
schemas     masks the names in tools and JSON schemas
tags        gives pseudonyms to fields such as `user` that name somebody
memory      carries who is who, encrypted, wherever the server holds the history
"""

from biasbreaker.gateway.blind.call import BlindCall
from biasbreaker.gateway.blind.schemas import SCHEMA_KEYS, has_a_name

__all__ = ["SCHEMA_KEYS", "BlindCall", "has_a_name"]
