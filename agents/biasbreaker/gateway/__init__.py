"""Guards HTTP calls to a model's API, inside an SDK's client or as a server.

    formats   each API's requests and replies. A new model API goes here.
    http      replies held whole, errors, and which routes are guarded
    answers   the part of a reply that is compared
    call      one request, as a call that the guard can run again
    node      turns each request into a reply

`clients` puts a node inside an SDK. `config`, `runs`, `upstream` and `server` put nodes behind a port,
which needs the `gateway` extra.
"""
