"""Locked reinforcement-learning stacks, proven by trainings that must really learn."""
