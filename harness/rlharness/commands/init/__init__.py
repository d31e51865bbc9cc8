"""`rlharness init`: a first matrix, a noxfile and a workflow for a project."""
