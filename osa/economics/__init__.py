"""Utility, demand and surplus of one pair, and the welfare functions."""
