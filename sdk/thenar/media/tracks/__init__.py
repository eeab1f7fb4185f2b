"""Reads from a video file's headers what OpenCV does not pass on.

That is how many video streams there are, which are mirrored, and whether the file is whole.
"""
