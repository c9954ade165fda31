"""Building bundles. The daemon never imports this package."""
