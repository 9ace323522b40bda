"""The results folder: writing, reading, sightings, the report and fusing."""
