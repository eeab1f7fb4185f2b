"""A hand as Thenar stores it: the value, its bytes and its quality."""
