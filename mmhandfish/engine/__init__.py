"""Training: hooks, the schedule, the runner and the two stages."""
