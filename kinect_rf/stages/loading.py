"""Load a model file: migrate it to the current format, and validate it against the declarations."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from kinect_rf.errors import ModelError
from kinect_rf.files import BUNDLED_MODEL
from kinect_rf.forest import Model, read_model
from kinect_rf.forest.model_file import FORMAT_VERSION
from kinect_rf.stages.registry import BODY_RECIPE, HEAD_AND_HAND_STAGES, STAGES


def load_model(path: Path) -> Model:
    """Return the model at `path` in the current format. The file is not changed."""
    model = read_model(path)
    if model.recipe != BODY_RECIPE:
        return replace(model, version=FORMAT_VERSION)
    try:
        for version, migrate_model in _MIGRATIONS.items():
            if model.version <= version:
                model = replace(migrate_model(model), version=version + 1)
        model = _add_missing_stages(model, path)
        _validate_stages(model)
    except KeyError as error:
        raise ModelError(f"cannot run the model {path}: it lacks {error}; retrain it") from None
    except ModelError as error:
        raise ModelError(f"cannot run the model {path}: {error}") from None
    return model


def _add_missing_stages(model: Model, path: Path) -> Model:
    """A model that was trained without joints takes the skeleton stages from the bundled one."""
    missing_keys = STAGES.keys() - HEAD_AND_HAND_STAGES.keys() - model.forests.keys()
    if not missing_keys or path == BUNDLED_MODEL:
        return model
    bundled = read_model(BUNDLED_MODEL, skipped_keys=STAGES.keys() - missing_keys)
    thresholds = {key: bundled.thresholds[key] for key in missing_keys}
    return replace(
        model, forests=model.forests | bundled.forests, thresholds=model.thresholds | thresholds
    )


def _validate_stages(model: Model) -> None:
    if unknown_keys := model.forests.keys() - STAGES.keys():
        raise ModelError(f"it has unknown forests {sorted(unknown_keys)}; upgrade kinect_rf")
    for key, stage in STAGES.items():
        if stage.is_optional and key not in model.forests:
            continue
        column_count = model.forests[key].values.shape[1]
        if column_count != len(stage.leaf_columns):
            raise ModelError(
                f"the leaves of {key!r} must have {len(stage.leaf_columns)} columns; "
                f"got {column_count}"
            )
        if missing_names := stage.thresholds.keys() - model.thresholds[key].keys():
            raise ModelError(f"{key!r} lacks the thresholds {sorted(missing_names)}")


# Migrations spell out keys and values, as they describe released files and never change.


def _migrate_version_1(model: Model) -> Model:
    """Version 1 segmented parts with the class columns of `parts`, and saw hands from a lower logit."""
    parts = model.forests["parts"]
    outline = replace(
        parts, values=parts.values[:, :5], quantization_scales=parts.quantization_scales[:5]
    )
    thresholds = {"hand_seen": {"min_logit": 0.7}}
    return replace(model, forests=model.forests | {"outline": outline}, thresholds=thresholds)


def _migrate_version_2(model: Model) -> Model:
    """Up to version 2, the thresholds were constants of the detector."""
    thresholds: dict[str, dict[str, float]] = {
        "gate": {"min_probability": 0.16},
        "heads": {"min_vote_weight": 0.05, "min_mode_weight": 0.3},
        "head_judge": {
            "early_exit_tree_count": max(len(model.forests["head_judge"].roots) - 320, 0),
            "early_exit_logit": -3.0,
            "min_logit": -1.8,
        },
        "parts": {"min_vote_weight": 0.03, "min_mode_weight": 0.2, "min_mode_fraction": 0.1},
        "hand_judge": {"min_probability": 0.02},
        "hand_seen": {"min_logit": 1.9},
    }
    empty: dict[str, dict[str, float]] = {key: {} for key in model.forests}
    return replace(model, thresholds=empty | thresholds | model.thresholds)


_MIGRATIONS: dict[int, Callable[[Model], Model]] = {1: _migrate_version_1, 2: _migrate_version_2}
