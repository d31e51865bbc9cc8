"""What the commands that search share: running probes, and repairing what fails."""
