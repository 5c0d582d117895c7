"""Guards HTTP calls to a model's API, inside an SDK's client or as a server.

    formats   each API's requests, replies and streams. A new model API goes here.
    http      requests and replies apart from any library, errors, and which routes are guarded
    answers   the part of a reply that is compared
    relay     lets a stream through while it is checked
    call      one request, as a call that the guard can run again
    blind     one request, masked, and its reply restored
    node      turns each request into a reply

`clients` puts a node inside an SDK. `config`, `runs`, `lanes`, `upstream`, `metrics` and `server` put nodes
behind a port, which needs the `gateway` extra.
"""
