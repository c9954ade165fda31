"""Mathematics on arrays, with no input or output."""
