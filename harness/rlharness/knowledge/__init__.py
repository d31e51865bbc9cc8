"""What is known to clash: the rules, their proofs, and the histories of packages' names."""
