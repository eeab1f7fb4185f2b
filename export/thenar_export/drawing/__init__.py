"""The procedural hand renderer."""
