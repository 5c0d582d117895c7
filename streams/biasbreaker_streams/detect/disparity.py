from biasbreaker_streams.detect.findings import DisparityBound

__all__ = ["DisparityBound"]
