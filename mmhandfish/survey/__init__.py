"""Walking a survey with a detector."""
