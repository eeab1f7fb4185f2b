"""A folder that runs the `thenar` command with no Python installed, for vendors to ship."""
