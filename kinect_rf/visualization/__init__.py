"""Overlays of results, and image and video files."""
