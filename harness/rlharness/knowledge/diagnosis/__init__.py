"""Finds the cause of a failure, offline. `diagnose.diagnose` is the way in.

`installation` and `failure` describe what the user has. Each module in `sources` makes findings
from one kind of evidence, and `fixes` turns a finding's requirements into install commands.
"""
