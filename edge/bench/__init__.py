"""Takes raw windows: plan, workers, sampler, bench lock and live state."""
