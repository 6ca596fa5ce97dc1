"""One declaration for each forest of a body model, shared by training and inference."""
