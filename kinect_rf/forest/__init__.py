"""Depth features, flat trees, the traversal kernel and the model file. It knows no stage."""

from kinect_rf.forest.model_file import Model, read_model, save_model
from kinect_rf.forest.trees import Forest, Tree, concatenate_forests, pack_trees

__all__ = [
    "Forest",
    "Model",
    "Tree",
    "concatenate_forests",
    "pack_trees",
    "read_model",
    "save_model",
]
