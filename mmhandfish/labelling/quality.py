"""How far an outline can be trusted."""

POOR_QUALITY = 0.3
