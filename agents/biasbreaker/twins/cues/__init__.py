"""The kinds of cue that are built in: word lists, ages and names. Each follows the `Axis` protocol."""
