"""A stack in one file, which installs with no network and no registry."""
