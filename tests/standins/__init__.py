"""Stand-ins for a GPU and the libraries that need one. What passes on them has not run on a GPU."""
