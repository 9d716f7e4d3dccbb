"""Pair data, vectors, ids and errors: checked once, then read a block at a time."""
