"""Finds a trained policy by name or path. torch is imported only once the path is found."""

from pathlib import Path
from typing import TYPE_CHECKING

from royalegym.core.file_io import PathLike
from royalegym.protocol import normalize_name
from royalelearn.storage.run_directory import POLICY_FILE, RUNS_DIRECTORY, decode_file_name

if TYPE_CHECKING:
    from royalelearn.storage.policy_opponent import PolicyOpponent

PRETRAINED_DIRECTORY = Path(__file__).parents[1] / "pretrained"


def find_policy_path(name: PathLike) -> Path | None:
    """Returns the existing path that `name` refers to, or `None`.

    `name` is "pretrained", a policy file, a run directory, or the name of a run under `runs/`.
    """
    if isinstance(name, str) and normalize_name(name) == PRETRAINED_DIRECTORY.name:
        return PRETRAINED_DIRECTORY
    candidates = (Path(name).expanduser(), RUNS_DIRECTORY / name) if str(name).strip() else ()
    return next((path for path in candidates if path.exists()), None)


def _load_opponent(path: Path) -> PolicyOpponent:
    # The import is deferred, because it loads torch, which takes seconds.
    from royalelearn.storage.policy_opponent import PolicyOpponent

    return PolicyOpponent.load(path)


def find_policy_opponent(name: str) -> PolicyOpponent | None:
    """Loads the policy at `find_policy_path(name)`, or returns `None` if there is no such path.

    This function is royalelearn's entry point in the group `royalegym.bots`.
    """
    path = find_policy_path(name)
    return None if path is None else _load_opponent(path)


def load_initial_policy(start_from: PathLike) -> tuple[PolicyOpponent, str]:
    """Returns the policy that `start_from` refers to, and a label that is valid as a file name.

    Raises:
        FileNotFoundError: `start_from` is not a trained policy.
    """
    if (path := find_policy_path(start_from)) is None:
        raise FileNotFoundError(
            f"There is no trained policy {str(start_from)!r} to start from. Set start_from "
            f"(--from) to {PRETRAINED_DIRECTORY.name}, a run directory or a policy file."
        )
    path = path.resolve()
    file_label = path.parent.name if path.name == POLICY_FILE else path.stem
    return _load_opponent(path), decode_file_name(path.name if path.is_dir() else file_label)
