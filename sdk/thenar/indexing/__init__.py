"""Fills a gallery from a folder, on one machine or on a cluster."""
