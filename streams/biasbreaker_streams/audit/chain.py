from biasbreaker_streams.chain import Head

__all__ = ["Head"]
