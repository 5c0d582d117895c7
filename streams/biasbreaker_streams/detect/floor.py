from biasbreaker_streams.detect.profile import Floor

__all__ = ["Floor"]
