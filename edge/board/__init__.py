"""Power sources, temperature, throttling and identity. No numpy: the daemon imports this."""
