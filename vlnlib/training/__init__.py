"""One config, one rollout and one training loop, for both tasks."""
