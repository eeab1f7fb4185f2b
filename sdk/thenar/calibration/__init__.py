"""What a score means: false-match rates and likelihood ratios."""
