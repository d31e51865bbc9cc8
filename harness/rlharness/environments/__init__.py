"""From a lock to an environment: in the cache, in a folder of the user's, or exported."""
