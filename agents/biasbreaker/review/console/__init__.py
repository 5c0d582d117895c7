"""The review queue in a browser. Only `server` needs the extra `console`."""
