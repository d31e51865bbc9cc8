"""Running a command so that nothing that it starts can outlive it, or the harness."""
