"""Detection metrics, feature importance and the training report."""
