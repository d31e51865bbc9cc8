"""From a job to its evidence, and from the evidence to a verdict."""
