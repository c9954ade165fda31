"""The service: microphone in, MQTT out."""
