"""`solve`: from some requirements to an environment that has been seen to work."""
