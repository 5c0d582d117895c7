"""The audit trail as it is read: its records, and what can be proved from them."""
