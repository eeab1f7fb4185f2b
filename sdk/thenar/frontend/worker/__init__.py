"""Thenar for programs in other languages: JSON-RPC 2.0 on standard input and output."""
