"""Power sources, the estimate, the sampler and health. No numpy: the daemon imports this."""
