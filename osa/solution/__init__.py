"""What a user reads: tables, lists, explanations and the saved file."""
