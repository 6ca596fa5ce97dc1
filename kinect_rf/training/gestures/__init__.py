"""Example recordings in; a Hough forest of custom gestures and its confusion table out."""
