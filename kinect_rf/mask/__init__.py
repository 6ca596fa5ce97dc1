"""The mask recipe: one person's head and hands in 8-bit grey depth that has no scale."""
