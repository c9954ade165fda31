"""Refusing recordings: those that the node has heard before, and by a spoken challenge those made elsewhere."""
