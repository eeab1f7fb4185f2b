"""Scores templates against each other."""
