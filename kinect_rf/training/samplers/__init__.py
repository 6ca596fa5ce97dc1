"""For each stage, the source of its training inputs: upstream predictions or perturbed ground truth."""
