"""Kumar and Wang's classical left-to-right matchers."""
