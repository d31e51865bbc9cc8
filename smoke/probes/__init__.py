"""The atlas's probes: for each library, one small real use that runs on all of its releases.

Each is a script that stands alone. Its one argument is the package that it is measured against.
It keeps to the names that every release since 2022 has, so that it never fails for its own sake.
"""
