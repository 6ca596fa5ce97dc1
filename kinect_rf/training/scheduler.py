"""Train a recipe's stages in dependency order, as joblib jobs with checkpoints on disk."""

import hashlib
import inspect
import re
import zlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from kinect_rf.files import write_atomically
from kinect_rf.forest import (
    Forest,
    Model,
    Tree,
    concatenate_forests,
    pack_trees,
    read_model,
    save_model,
)
from kinect_rf.jit import compute_source_digest
from kinect_rf.stages.registry import BODY_RECIPE, STAGES
from kinect_rf.stages.stage import Stage
from kinect_rf.training.samples import TrainingData
from kinect_rf.training.trainers import Job, Trainer

type TrainingRecipe = Mapping[Stage, Trainer]

EMPTY_MODEL = Model(BODY_RECIPE, {})
_TREE_ARRAYS = ("split_features", "thresholds", "children", "values")


def get_dependency_levels(recipe: TrainingRecipe) -> list[list[Stage]]:
    """Group the stages, in recipe order, so that each depends only on earlier groups."""
    levels, pending = [], list(recipe)
    while pending:
        levels.append([stage for stage in pending if stage.upstream_stages.isdisjoint(pending)])
        pending = [stage for stage in pending if stage not in levels[-1]]
    return levels


def train_stages(
    recipe: TrainingRecipe,
    data: TrainingData,
    seed: int,
    work_directory: Path,
    report_progress: Callable[[float, str], None],
    model: Model = EMPTY_MODEL,
) -> Model:
    """Return `model` with the recipe's stages. New trees precede any that it has for a stage.

    `report_progress` receives the fraction of the jobs that is done, and the last job's stage key.
    """
    done_count, job_count = 0, sum(trainer.job_count for trainer in recipe.values())
    for level in get_dependency_levels(recipe):
        jobs, paths = [], dict[Stage, list[Path]]()
        for stage in level:
            trainer, upstream = recipe[stage], _select_upstream(model, stage)
            digest = _compute_checkpoint_digest(stage, trainer, data, seed, upstream)
            for index in range(trainer.job_count):
                path = work_directory / f"{stage.key}.{index}.{digest}.npz"
                paths.setdefault(stage, []).append(path)
                jobs.append(
                    delayed(_run_job)(stage.key, trainer, index, data, upstream, seed, path)
                )
        for key in Parallel(return_as="generator_unordered", batch_size=1, max_nbytes=None)(jobs):
            done_count += 1
            report_progress(done_count / job_count, key)
        for stage in level:
            model = _add_forest(model, stage, _load_forest(paths[stage]))
    return model


def _select_upstream(model: Model, stage: Stage) -> Model:
    """A job gets only the forests that its stage declares, so the checkpoint's key is complete."""
    keys = sorted({each.key for each in (stage, *stage.upstream_stages)} & model.forests.keys())
    forests = {key: model.forests[key] for key in keys}
    return Model(model.recipe, forests, {key: model.thresholds[key] for key in keys})


def _compute_checkpoint_digest(
    stage: Stage, trainer: Trainer, data: TrainingData, seed: int, upstream: Model
) -> str:
    """Hash the hyperparameters, the frames, the upstream forests and the code that a job runs."""
    functions: list[Any] = [type(trainer), *filter(callable, vars(trainer).values())]
    files = [inspect.getfile(getattr(function, "func", function)) for function in functions]
    terms = (
        stage.key,
        seed,
        re.sub(" at 0x[0-9a-f]+", "", repr(trainer)),
        [compute_source_digest(Path(file)) for file in files],
        data.digest,
        [forest.digest for forest in upstream.forests.values()],
        upstream.thresholds,
    )
    return hashlib.sha256(repr(terms).encode()).hexdigest()[:16]


def _run_job(
    key: str, trainer: Trainer, index: int, data: TrainingData, model: Model, seed: int, path: Path
) -> str:
    if not path.exists():
        rng = np.random.default_rng([seed, zlib.crc32(f"{key}.{index}".encode())])
        job = Job(STAGES[key], index, data, model, rng, path.parent)
        _save_checkpoint(path, trainer.train_trees(job))
    return key


def _add_forest(model: Model, stage: Stage, forest: Forest) -> Model:
    thresholds = dict(model.thresholds.get(stage.key, stage.thresholds))
    if stage.key in model.forests:
        if thresholds.get("early_exit_tree_count"):
            thresholds["early_exit_tree_count"] += len(forest.roots)
        forest = concatenate_forests(forest, model.forests[stage.key])
    return replace(
        model,
        forests=model.forests | {stage.key: forest},
        thresholds=model.thresholds | {stage.key: thresholds},
    )


def _save_checkpoint(path: Path, trees: list[Tree] | Forest) -> None:
    if isinstance(trees, Forest):
        save_model(Model(BODY_RECIPE, {"forest": trees}), path)
        return
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(tree, name) for tree in trees]) for name in _TREE_ARRAYS
    }
    with write_atomically(path) as temporary_path:
        np.savez(temporary_path, node_counts=[len(tree.children) for tree in trees], **arrays)


def _load_forest(paths: list[Path]) -> Forest:
    trees: list[Tree] = []
    for path in paths:
        with np.load(path) as arrays:
            if "node_counts" not in arrays:
                return read_model(path).forests["forest"]
            starts = np.cumsum(arrays["node_counts"])[:-1]
            trees += map(Tree, *(np.split(arrays[name], starts) for name in _TREE_ARRAYS))
    return pack_trees(trees)
