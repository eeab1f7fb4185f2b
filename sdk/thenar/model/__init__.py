"""The bundle, its manifest and the shipped weights."""
