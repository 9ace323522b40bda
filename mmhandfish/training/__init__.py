"""The registered hooks, schedule and metric."""
