"""Confirm a scan's detections and correct a conversion's outlines, in the browser or from Python."""
