"""The largest input that the breaker takes. Past any of these it answers `reject`."""

MESSAGE_BYTES = 8_000_000
PAYLOAD_BYTES = 1_000_000
NESTING = 64
NAME_LENGTH = 256
NOTE_LENGTH = 2_000

PROBES = 32
SAMPLES_PER_ARM = 128
OPTIONS = 256
FIELDS = 64
TEXT_LENGTH = 200_000
EMBEDDING_WIDTH = 8_192
PARTS = 72
PATH = 64
EXCERPTS = 40
EXCERPT_LENGTH = 600

VALUES_PER_EVENT = 50_000
"""Over all samples: a field counts one, and so does each option of probabilities."""
TEXT_PER_EVENT = 2_000_000
TEXT_PAIRS_PER_EVENT = 40_000
"""Each new text or embedding is compared with every earlier one of its probe and field."""
COMPARISONS_PER_OUTPUT = 512
TEST_STEPS_PER_EVENT = 2_000_000_000
"""The multiplications that an event's permutation tests may take."""

GRAPH_NODES = 1_000
GRAPH_EDGES = 10_000
NODES_ON_CYCLES = 256
OUTPUTS_PER_RUN = 1_000
EVENTS_PER_RUN = 5_000
PENDING_BYTES_PER_RUN = 8_000_000
"""Samples and payloads that a run's undecided outputs keep in its state."""

PROFILES_PER_PARTITION = 10_000
FLOORS_PER_PROFILE = 128
TESTS_PER_PROFILE = 1_024
