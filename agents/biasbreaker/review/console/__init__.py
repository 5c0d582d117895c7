"""The review queue in a browser. Only `app` and `server` need the extra `console`."""
