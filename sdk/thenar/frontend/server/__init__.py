"""The shared methods over HTTP. It needs the `serve` extra."""
