"""The methods that the worker and the HTTP server share. `methods.METHODS` is their one table."""
