"""Diagnosis of a broken environment, offline, from its log and its package list."""
