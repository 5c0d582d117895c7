from biasbreaker_streams.detect.learn import bound_of

__all__ = ["bound_of"]
