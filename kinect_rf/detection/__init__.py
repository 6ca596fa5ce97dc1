"""The control flow of the body recipe: which stages run on a frame, and in what order."""
