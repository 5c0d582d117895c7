from biasbreaker_streams.detect.profile import ProfileSnapshot as View

__all__ = ["View"]
