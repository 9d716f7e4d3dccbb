"""The methods that solve a problem. Each returns an `Answer`."""
