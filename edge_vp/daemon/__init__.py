"""The service: audio in, MQTT out."""
