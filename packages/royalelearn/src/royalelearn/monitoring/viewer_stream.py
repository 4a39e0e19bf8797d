"""Connects a run to royaleviser, through a live stream and through replays in the run directory."""

from pathlib import Path

from royalegym import ClashSelfPlayVecEnv
from royalegym.replay import SavingReplayRecorder
from royalegym.replay.trace import REPLAYS_DIRECTORY
from royalegym.viser.publisher import ViserPublisher
from royalelearn.storage.run_directory import get_run_name
from royalelearn.training.metrics import Metrics, select_numeric_metrics

_BATTLES_PER_REPLAY = 4
"""The interval, in battles of the vector env's first game, at which a replay is saved."""
_MAX_REPLAY_COUNT = 8
_REPLAY_MANIFEST_FILE = ".replays.json"


def attach_recorder(env: ClashSelfPlayVecEnv, run_directory: Path) -> SavingReplayRecorder:
    """Adds and returns a recorder that saves replays of the env's first game in `run_directory`."""
    recorder = SavingReplayRecorder(
        run_directory / REPLAYS_DIRECTORY,
        _BATTLES_PER_REPLAY,
        _MAX_REPLAY_COUNT,
        run=get_run_name(run_directory),
        manifest_path=run_directory / _REPLAY_MANIFEST_FILE,
    )
    env.games.add_listener(recorder)
    recorder.on_reset(env.envs[0].engine)
    return recorder


def attach_publisher(
    env: ClashSelfPlayVecEnv, run_directory: Path, create_if_missing: bool
) -> ViserPublisher | None:
    """Streams the vector env's first game to the viewer.

    The env's `Publisher` is used. If the env has none, `create_if_missing` creates one.

    Returns:
        The publisher, or `None` if nothing is streamed.
    """
    first_env = env.envs[0]
    publisher = first_env.viser or (ViserPublisher() if create_if_missing else None)
    first_env.viser = publisher
    if publisher is not None:
        publisher.run = publisher.run or get_run_name(run_directory)
        publisher.on_reset(first_env.engine)
    return publisher


def publish_metrics(publisher: ViserPublisher, metrics: Metrics) -> None:
    """Sends the numeric `metrics` to the viewer, except grouped metrics such as "card/Zap"."""
    scalars = select_numeric_metrics(metrics)
    publisher.publish_status({name: value for name, value in scalars.items() if "/" not in name})
