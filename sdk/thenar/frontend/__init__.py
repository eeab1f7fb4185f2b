"""The command, the worker and the server: they parse, call and print."""
