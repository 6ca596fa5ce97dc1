"""Recordings and their ground truth, converted to frame stores."""
