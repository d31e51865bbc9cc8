"""What a project says that it needs, in whichever format it says so."""
