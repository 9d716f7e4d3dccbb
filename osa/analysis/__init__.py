"""Checks and refinements of an allocation."""
