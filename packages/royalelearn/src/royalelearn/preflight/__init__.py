"""The preflight checks of `royalelearn doctor`, which validate the env and the machine."""

import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from royalegym.core.errors import is_from_user_code
from royalelearn.envs.factory import BuildEnv
from royalelearn.preflight import env_checks, system_checks
from royalelearn.preflight.context import PreflightContext, PreflightError
from royalelearn.settings import Settings

CHECKS = {
    "keys": env_checks.check_observation_keys,
    "hand fields": env_checks.check_hand_fields,
    "action arithmetic": env_checks.check_action_encoding,
    "no-op": env_checks.check_noop,
    "mask planes": env_checks.check_mask_planes,
    "masks": env_checks.check_play_masks,
    "buttons": env_checks.check_ability_masks,
    "static planes": env_checks.check_static_planes,
    "autoreset": env_checks.check_autoreset,
    "episode statistics": env_checks.check_episode_statistics,
    "config stamps": env_checks.check_env_config,
    "curriculum": env_checks.check_curriculum,
    "device": system_checks.check_device,
    "memory": system_checks.check_memory,
    "disk": system_checks.check_disk,
    "dashboards": system_checks.check_dashboards,
}
"""The check functions by display name. Each returns a summary, or raises `PreflightError`."""


class CheckResult(NamedTuple):
    """The outcome of one preflight check. `detail` is its summary or its error message."""

    name: str
    has_passed: bool
    detail: str

    def __str__(self) -> str:
        return f"{'ok' if self.has_passed else 'FAIL':5}{self.name:19}{self.detail}"


def run_preflight_checks(
    build_env: BuildEnv, settings: Settings, run_directory: Path
) -> Iterator[CheckResult]:
    """Yields the result of each check in `CHECKS`.

    An exception from `build_env` or from the env's state mutator propagates before any result.
    """
    context = PreflightContext(build_env, settings, run_directory)
    reported_errors = set()
    for name, run_check in CHECKS.items():
        try:
            yield CheckResult(name, True, run_check(context))
        except PreflightError as error:
            yield CheckResult(name, False, str(error))
        # A custom component can raise any exception, and the remaining checks must still run.
        except Exception as error:
            detail = f"{type(error).__name__}: {error}"
            # Several checks can fail with one exception, whose traceback is shown only once.
            if is_from_user_code(error) and detail not in reported_errors:
                reported_errors.add(detail)
                detail += "\n" + "".join(traceback.format_exception(error)).rstrip()
            yield CheckResult(name, False, detail)


def require_preflight_success(build_env: BuildEnv, settings: Settings, run_directory: Path) -> None:
    """Runs all preflight checks, and raises a `ValueError` that lists any failed checks."""
    results = run_preflight_checks(build_env, settings, run_directory)
    if failures := [str(result) for result in results if not result.has_passed]:
        raise ValueError("\n".join(["These preflight checks failed:", *failures]))
