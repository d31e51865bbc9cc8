"""One folder for each command that has a procedure of its own. None imports another."""
