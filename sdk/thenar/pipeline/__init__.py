"""From a photo to its templates. extract.py lists the stages."""
