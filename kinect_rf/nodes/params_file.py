"""Validate the node keys and parameter names of ROS parameter files, which ROS ignores if wrong."""

import difflib
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from kinect_rf.errors import SettingError

NODE_NAMES = ("driver", "classifier", "trainer")
_PARAMETERS_KEY = "ros__parameters"
_MIN_TYPO_SIMILARITY = 0.75


class Section(NamedTuple):
    """One `ros__parameters` mapping."""

    key: str
    """The node name or pattern, such as `/**/driver`."""
    parameter_names: tuple[str, ...]

    @property
    def is_wildcard(self) -> bool:
        """Whether it applies to nodes of any name, and so may hold other packages' parameters."""
        return self.key.endswith("*")

    def matches_node(self, full_name: str) -> bool:
        wildcards = {"*": "/[^/]+", "**": "(/[^/]+)*"}
        tokens = self.key.strip("/").split("/")
        pattern = "".join(wildcards.get(token, f"/{re.escape(token)}") for token in tokens)
        return bool(re.fullmatch(pattern, full_name))


def load_sections(path: Path) -> list[Section]:
    """Return the sections of the parameter file at `path`, or raise SettingError."""
    try:
        return list(_iterate_sections(yaml.load(path.read_bytes(), yaml.BaseLoader) or {}, ()))
    except FileNotFoundError:
        raise SettingError(f"params_file {path} does not exist") from None
    except (OSError, yaml.YAMLError, SettingError) as error:
        raise SettingError(f"params_file {path}: {' '.join(str(error).split())}") from None


def _iterate_sections(content: Any, keys: tuple[str, ...]) -> Iterator[Section]:
    if keys[-1:] == (_PARAMETERS_KEY,) and keys[:-1] and isinstance(content, dict):
        yield Section("/".join(keys[:-1]), tuple(content))
    elif isinstance(content, dict):
        for key, value in content.items():
            yield from _iterate_sections(value, (*keys, key))
    else:
        raise SettingError(
            f"the value of {': '.join(keys) or 'the document'} is not a parameter of a node: "
            f"parameters go under `/**/<node>:`, then `{_PARAMETERS_KEY}:`"
        )


def find_nearest_name(name: str, valid_names: Iterable[str], min_similarity: float = 0) -> str:
    """Return the most similar of `valid_names`, or "" if none reaches `min_similarity` (0 to 1)."""
    return "".join(difflib.get_close_matches(name.lower(), list(valid_names), 1, min_similarity))


def validate_node_keys(
    path: Path, sections: Sequence[Section], namespace: str, node_names: Collection[str]
) -> None:
    """Raise SettingError if no section matches a node, or if a node's key is misspelt.

    A file may also hold sections for other packages, and for these nodes in other namespaces.
    """
    namespace = namespace.rstrip("/")
    matched_keys, configured_nodes = set(), set()
    for section in sections:
        for name in node_names:
            if section.matches_node(f"{namespace}/{name}"):
                matched_keys.add(section.key)
                if not section.is_wildcard:
                    configured_nodes.add(name)
    for section in sections:
        if section.key in matched_keys:
            continue
        key_namespace, _, key_name = section.key.rpartition("/")
        name = find_nearest_name(key_name, node_names)
        is_typo = (
            find_nearest_name(key_name, set(node_names) - configured_nodes, _MIN_TYPO_SIMILARITY)
            and Section(f"{key_namespace or '/**'}/*", ()).matches_node(f"{namespace}/{name}")
        )  # fmt: skip
        if is_typo or not matched_keys:
            raise SettingError(
                f"params_file {path}: the key {section.key} matches no node; the nearest valid "
                f"key is {namespace}/{name}, or /**/{name} for any namespace"
            )


def validate_parameter_names(
    unknown_names: Iterable[str],
    valid_names: Collection[str],
    shared_names: Collection[str],
) -> None:
    """Raise SettingError for the first of `unknown_names`, naming the nearest of `valid_names`.

    `shared_names` come from wildcard sections, so they are rejected only if they look misspelt.
    """
    for name in sorted(unknown_names):
        min_similarity = _MIN_TYPO_SIMILARITY if name in shared_names else 0
        if nearest_name := find_nearest_name(name, valid_names, min_similarity):
            raise SettingError(
                f"there is no parameter {name}; the nearest valid name is {nearest_name}"
            )


def load_command_line_files(argv: Sequence[str]) -> dict[Path, list[Section]]:
    """Return the sections of each `--params-file` in `argv`."""
    paths = [Path(value) for flag, value in itertools.pairwise(argv) if flag == "--params-file"]
    return {path: load_sections(path) for path in paths}
