"""Turns a program's output into data: exceptions, numbers and versions. It knows no packages."""
