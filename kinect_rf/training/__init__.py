"""Train and evaluate models on labelled frames."""
