from biasbreaker_streams.chain import Ledger

__all__ = ["Ledger"]
