"""The sweep that finds each user's best items."""
