from biasbreaker.measure.inputs import Document, Fields, read_documents

__all__ = ["Document", "Fields", "read_documents"]
