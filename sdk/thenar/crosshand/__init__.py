"""Matching one hand with the same person's other hand."""
