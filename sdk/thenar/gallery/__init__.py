"""Stores templates in one SQLite file, and searches them."""
