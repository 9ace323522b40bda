"""Registered model parts, and safe loading of their weights."""
