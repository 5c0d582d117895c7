"""The twin travels with the run: a probe's input holds what earlier nodes answered for the twin.

steps      the run's calls, each of which can be made again for any version of the person
twin       the versions of the person, and a node's input for each
handoffs   where an input holds an earlier node's answer
pieces     an answer's pieces, and the ways in which they are written into a prompt
"""
