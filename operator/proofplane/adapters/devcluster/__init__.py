"""The development cluster. `cluster` is the way in."""
