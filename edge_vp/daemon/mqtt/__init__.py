"""What the daemon publishes and subscribes to."""
