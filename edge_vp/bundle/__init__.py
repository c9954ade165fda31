"""What is stored, its format and its migrations."""
