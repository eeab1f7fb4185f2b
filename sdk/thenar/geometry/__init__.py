"""The hand's keypoints and regions, and where they lie in a photo."""
