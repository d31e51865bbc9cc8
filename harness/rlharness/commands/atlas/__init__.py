"""Measuring the atlas."""
