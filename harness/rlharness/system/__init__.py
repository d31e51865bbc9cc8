"""This machine: its files, its cache, its cores, memory and GPUs, and its user's secrets."""
