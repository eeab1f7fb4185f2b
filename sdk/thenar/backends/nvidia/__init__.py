"""The GPU back ends. They share all but what runs the networks, which is a `Runtime`."""
