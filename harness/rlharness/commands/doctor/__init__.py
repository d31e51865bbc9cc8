"""`doctor --verify`: tries fixes in copies of an environment until a command works."""
