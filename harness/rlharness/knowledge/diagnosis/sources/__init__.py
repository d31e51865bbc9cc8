"""The sources of findings, one module for each kind of evidence."""
