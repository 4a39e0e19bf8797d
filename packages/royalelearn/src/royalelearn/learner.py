"""`Learner`, which runs the training loop with checkpoints, logging and stop conditions."""

import os
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from royalegym import ClashParallelEnv, MatchResult, ObsBuilder, evaluate
from royalegym.core.file_io import PathLike
from royalegym.env.opponent_interface import Player
from royalelearn.envs.evaluation_env import make_full_battle_env_factory
from royalelearn.envs.factory import (
    BuildEnv,
    compute_digest_label,
    get_deck_label,
    make_training_env_factory,
)
from royalelearn.envs.instantiate import make_env_factory, validate_data_paths
from royalelearn.monitoring import viewer_stream
from royalelearn.monitoring.dashboards import Dashboards
from royalelearn.monitoring.jsonl_logger import JsonlLogger
from royalelearn.monitoring.progress_display import open_progress_display
from royalelearn.preflight import require_preflight_success
from royalelearn.settings import Settings
from royalelearn.storage.checkpoint import (
    Checkpoint,
    CheckpointStore,
    decode_checkpoint,
    read_checkpoint_bytes,
)
from royalelearn.storage.policy_lookup import load_initial_policy
from royalelearn.storage.policy_opponent import PolicyOpponent
from royalelearn.storage.run_directory import (
    FAULTS_DIRECTORY,
    RUNS_DIRECTORY,
    create_unique_directory,
    lock_run_directory,
    validate_subdirectories,
)
from royalelearn.storage.run_metadata import RunMetadata
from royalelearn.storage.serialization import Tensors
from royalelearn.training.clock import TrainingClock, run_training_clock
from royalelearn.training.crash_recorder import TrainingFault
from royalelearn.training.device import HardwareConfig, find_device
from royalelearn.training.distributed import ProcessGroup
from royalelearn.training.metrics import Metrics
from royalelearn.training.signals import StopRequest, defer_stop_signals
from royalelearn.training.stop_conditions import TrainingLimits
from royalelearn.training.trainer import Trainer

type UpdateCallback = Callable[[Metrics], None]

_CHECKPOINT_INTERVAL_SECONDS = 60


def _select_default_directory(metadata: RunMetadata, resume: bool) -> Path:
    origin = f"-from-{metadata.started_from}" if metadata.started_from else ""
    directory, digest_directory = (
        RUNS_DIRECTORY / f"{get_label(metadata.env)}{origin}-seed{metadata.settings.seed}"
        for get_label in (get_deck_label, compute_digest_label)
    )
    if not resume:
        return create_unique_directory(directory)
    # Release 1.0 named the directory of a run with two different decks after a hash of the state
    # mutator. Resume that directory if it exists and the deck-named directory does not.
    return digest_directory if digest_directory.is_dir() and not directory.exists() else directory


def _run_callbacks(
    callbacks: list[UpdateCallback], metrics: Metrics, stop_request: StopRequest
) -> None:
    try:
        for callback in callbacks:
            callback(metrics)
    except KeyboardInterrupt:
        stop_request.record_signal(signal.SIGINT)
    except OSError:
        # A broken pipe is expected after a stop signal, which also ends `tee` in `train | tee`.
        if not stop_request.signal_number:
            raise


class Learner:
    """Trains one policy with self-play PPO, and stores the run in a directory.

    Args:
        build_env: A function without arguments that returns a new env. The default env uses the
            starter deck and `EntitySetObsBuilder`.
        save_dir: The run directory. The default is `runs/DECK-seedSEED`.
        resume: Whether to resume the run in `save_dir`, if there is one. With `False`, an explicit
            `save_dir` must not contain a run, and the default directory gets a numeric suffix.
        start_from: The policy whose network sizes and weights a new run starts with: "pretrained",
            a run directory or a policy file.
        timestep_limit: The default of `total_steps` in `learn`.
        viser: Whether to stream one battle and the metrics to royaleviser.
        verbose: Whether to show the progress in the terminal.
        doctor: Whether to run the preflight checks of `royalelearn doctor` first.
        **settings: The fields of `Settings`, which `royalelearn config` lists under `[learner]`.

    Raises:
        TypeError: `build_env` is not callable.
        ValueError: A setting is invalid, a preflight check fails, or the stored run is corrupt or
            incompatible with the env and the settings.
        FileExistsError: `save_dir` is in use, or contains files that the run would overwrite.
        FileNotFoundError: `start_from` is not a trained policy.
    """

    def __init__(
        self,
        build_env: BuildEnv | None = None,
        *,
        save_dir: PathLike | None = None,
        resume: bool = True,
        start_from: PathLike | None = None,
        timestep_limit: int | None = None,
        viser: bool = False,
        verbose: bool = False,
        doctor: bool = True,
        **settings: Any,
    ) -> None:
        if not (build_env is None or callable(build_env)):
            raise TypeError(
                f"build_env is a {type(build_env).__name__}, but must be a function that makes "
                "an env, such as make_env or an EnvFactory."
            )
        self.timestep_limit, self.verbose = timestep_limit, verbose
        initial, origin = (None, None) if start_from is None else load_initial_policy(start_from)
        self.settings = Settings.of(
            **settings | (initial.metadata.network_sizes if initial else {})
        )
        self.build_env = build_env or make_training_env_factory(
            initial_env_config=initial.metadata.env if initial else None
        )
        requested_directory = Path(save_dir).expanduser() if save_dir else None
        device = find_device(self.settings.device)
        if doctor:
            checked_directory = requested_directory or RUNS_DIRECTORY
            require_preflight_success(self.build_env, self.settings, checked_directory)
        metadata = RunMetadata.from_env(self.build_env(), self.settings)
        if initial is not None and origin is not None:
            metadata = initial.metadata.merge_for_fine_tuning(metadata, origin)
        self._hardware = HardwareConfig.from_settings(self.settings, metadata.policy_spec, device)
        self.process_group = ProcessGroup(device)
        # The ranks exchange the run directory's path as bytes, because a file name need not be
        # UTF-8.
        encoded_directory = self.process_group.broadcast_from_rank_zero(
            lambda: os.fsencode(requested_directory or _select_default_directory(metadata, resume)),
            bytes,
        )
        self.save_dir = Path(os.fsdecode(encoded_directory))
        self._checkpoints = CheckpointStore(self.save_dir)
        self._export_directories: set[Path] = set()
        with self._lock_save_dir(), self._hardware.configure_torch():
            validate_subdirectories(self.save_dir)
            if resumed := self._load_newest_checkpoint(resume):
                metadata = resumed[0].metadata.merge_for_resume(metadata, self.save_dir)
            initial_policy = initial.policy if initial else None
            self.trainer = Trainer(
                self.build_env,
                metadata,
                self._hardware,
                self.process_group,
                resumed,
                initial_policy,
            )
            self.policy, self.env = self.trainer.policy, self.trainer.collectors[0].env
            self._logger = JsonlLogger(self.save_dir, metadata)
            self.viser = self._replay_recorder = None
            if self.process_group.is_rank_zero:
                self._replay_recorder = viewer_stream.attach_recorder(self.env, self.save_dir)
                self.viser = viewer_stream.attach_publisher(self.env, self.save_dir, viser)
            if resumed:
                self._mark_saved(resumed[0])
            else:
                self._save_checkpoint()

    def _lock_save_dir(self) -> ExitStack:
        stack = ExitStack()
        if self.process_group.is_rank_zero:
            stack.enter_context(lock_run_directory(self.save_dir))
        return stack

    def _load_newest_checkpoint(self, resume: bool = True) -> tuple[Checkpoint, Tensors] | None:
        def read_newest_file() -> tuple[bytes, bytes] | None:
            if resume and (path := self._checkpoints.find_newest()):
                return os.fsencode(path), read_checkpoint_bytes(path)
            self._checkpoints.require_no_run()
            return None

        file = self.process_group.broadcast_from_rank_zero(read_newest_file, tuple[bytes, bytes])
        if file is None:
            return None
        encoded_path, data = file
        return decode_checkpoint(data, Path(os.fsdecode(encoded_path)))

    @property
    def steps(self) -> int:
        """The run's total number of env steps, summed over all teams that the learner controls."""
        return self.trainer.totals.steps

    def learn(
        self,
        total_steps: int | None = None,
        *,
        minutes: float | None = None,
        on_update: UpdateCallback | None = None,
    ) -> None:
        """Trains until the run has `total_steps` steps, or for `minutes`, whichever comes first.

        A stop signal takes effect once the current update is complete and saved, and prints no
        traceback. After an error or a second Ctrl-C during an update, the next call resumes from
        the last checkpoint.

        Args:
            total_steps: The value of `steps` at which to stop. The default is `timestep_limit`.
            minutes: The training time, excluding time in which the process is suspended. After an
                interruption, a call with the same `minutes` uses only the remaining time.
            on_update: A function that receives the dict of metrics after each update.

        Raises:
            ValueError: No limit is given, or a limit is not positive and finite.
            RuntimeError: A value became non-finite, or the engine rejected an unmasked action.
            FileExistsError: Another run is using, or has changed, `save_dir`.
            KeyboardInterrupt: The process received SIGINT (Ctrl-C).
            SystemExit: The process received SIGTERM, SIGHUP or SIGBREAK.
        """
        step_limit = self.timestep_limit if total_steps is None else total_steps
        with (
            defer_stop_signals() as stop_request,
            self._lock_save_dir(),
            self._hardware.configure_torch(),
        ):
            if self._is_update_in_progress and (resumed := self._load_newest_checkpoint()):
                self.trainer.set_state(*resumed)
                self._mark_saved(resumed[0])
            limits = TrainingLimits(self.trainer.totals, step_limit, minutes)
            if self.process_group.is_rank_zero:
                self._require_unchanged_save_dir()
                self._logger.roll_back_logs(self.steps)
            with self._open_update_callbacks(on_update) as callbacks, run_training_clock() as clock:
                self._run_updates(limits, clock, stop_request, callbacks)
                if limits.progress == 1:
                    self.trainer.totals.deadline = None
                self._save_checkpoint()
            if self._replay_recorder is not None:
                self._replay_recorder.save()
            # The ranks exchange their stop signals. The exchange also makes each rank wait for the
            # others, which is required because torchrun terminates all ranks when one exits.
            signal_numbers = self.process_group.all_gather(stop_request.signal_number, int)
            stop_request.record_signal(max(signal_numbers))

    def _require_unchanged_save_dir(self) -> None:
        newest_path = self._checkpoints.find_newest()
        if newest_path and int(newest_path.stem) != self._saved_steps:
            raise FileExistsError(
                f"Another run has trained in {self.save_dir} since this Learner's last checkpoint. "
                "Create a new Learner to resume from the newest checkpoint."
            )

    def _run_updates(
        self,
        limits: TrainingLimits,
        clock: TrainingClock,
        stop_request: StopRequest,
        callbacks: list[UpdateCallback],
    ) -> None:
        totals, process_group = self.trainer.totals, self.process_group
        metrics: Metrics = {}
        initial_totals, checkpoint_seconds = msgspec.structs.replace(totals), 0.0
        while limits.progress < 1:
            if any(process_group.all_gather(stop_request.signal_number, int)):
                return
            self._is_update_in_progress = True
            try:
                metrics, results = self.trainer.run_update(limits.progress)
            except TrainingFault as fault:
                path = (
                    self.save_dir / FAULTS_DIRECTORY / f"{self.steps:015}-rank{process_group.rank}"
                )
                raise fault.save_diagnostics(path, metrics) from None
            # All training processes (ranks) use the shortest elapsed time that any of them
            # measured, so that they reach the time limit after the same update. A rank's clock
            # stops while it is suspended, so the shortest time excludes suspensions.
            seconds = min(process_group.all_gather(clock.sample_seconds(), float))
            totals.seconds = initial_totals.seconds + seconds
            metrics |= {
                "progress": limits.progress,
                "seconds": totals.seconds,
                "steps_per_s": (totals.steps - initial_totals.steps) / seconds,
                "rows_per_s": (totals.samples - initial_totals.samples) / seconds,
            }
            if process_group.is_rank_zero:
                self._logger.append_update(metrics, results)
            self._is_update_in_progress = False
            is_checkpoint_due = self.steps - self._saved_steps >= self.settings.checkpoint_every
            if is_checkpoint_due or seconds - checkpoint_seconds > _CHECKPOINT_INTERVAL_SECONDS:
                self._save_checkpoint()
                checkpoint_seconds = seconds
            _run_callbacks(callbacks, metrics, stop_request)

    @contextmanager
    def _open_update_callbacks(
        self, on_update: UpdateCallback | None
    ) -> Iterator[list[UpdateCallback]]:
        """Yields the logging callbacks for each update's metrics. Only rank 0 has callbacks."""
        callbacks: list[UpdateCallback] = []
        with ExitStack() as stack:
            if self.process_group.is_rank_zero:
                dashboards = stack.enter_context(closing(Dashboards(self.save_dir, self.settings)))
                callbacks.append(dashboards.log_metrics)
                if self.viser is not None:
                    callbacks.append(partial(viewer_stream.publish_metrics, self.viser))
                if self.verbose:
                    callbacks.append(stack.enter_context(open_progress_display()))
                if on_update is not None:
                    callbacks.append(on_update)
            yield callbacks

    def _save_checkpoint(self) -> None:
        state, tensors = self.trainer.get_state()
        if self.process_group.is_rank_zero:
            self._logger.sync_to_disk()
            self._checkpoints.write_checkpoint(state, tensors, self.settings.n_checkpoints_to_keep)
        self._mark_saved(state)
        if self.process_group.is_rank_zero:
            # Log files are rotated only after a checkpoint is written, so that resuming never has
            # to remove records from a rotated file.
            self._logger.rotate_full_logs()
            self.bot().save(self.save_dir)

    def _mark_saved(self, state: Checkpoint) -> None:
        self._saved_steps, self._is_update_in_progress = state.totals.steps, False

    def bot(self) -> PolicyOpponent:
        """Returns the policy as an opponent, which shares the weights that `learn` updates."""
        metadata = msgspec.structs.replace(self.trainer.metadata, steps=self.steps)
        return PolicyOpponent(self.policy, metadata)

    def evaluate(self, against: Player = "random", games: int = 200) -> MatchResult:
        """Plays `games` full battles against `against`, with the training decks and rules.

        Args:
            against: An opponent, or the name of an opponent.
            games: The number of battles.
        """
        names = ("bot", against if isinstance(against, str) else type(against).__name__)
        build_env = make_full_battle_env_factory(self.build_env)
        with self._hardware.configure_torch():
            return evaluate(self.bot(), against, build_env, games=games, names=names)

    def save(self, folder: PathLike | None = None) -> Path:
        """Writes the policy, without the training state, and returns the path of the file.

        Args:
            folder: The output directory. The default is `save_dir`.

        Raises:
            FileExistsError: `folder` contains another run or another learner's policy.
        """
        directory = self.save_dir if folder is None else Path(folder).expanduser()
        if directory.resolve() == self.save_dir.resolve():
            if self.process_group.is_rank_zero:
                self._require_unchanged_save_dir()
            return self.bot().save(directory)
        with lock_run_directory(directory):
            store = CheckpointStore(directory)
            if directory.resolve() not in self._export_directories or store.find_newest():
                store.require_no_run()
            self._export_directories.add(directory.resolve())
            return self.bot().save(directory)

    @staticmethod
    def load_policy(
        folder: PathLike, greedy: bool = False, obs_builder: ObsBuilder | None = None
    ) -> PolicyOpponent:
        """Loads a saved policy as an opponent.

        Args:
            folder: A run directory, or the path of a policy file.
            greedy: Whether the opponent selects the most probable action instead of sampling.
            obs_builder: An instance of the custom observation builder that training used, if any.

        Raises:
            FileNotFoundError: `folder` contains no policy file.
            ValueError: The file is corrupt, or is from a later release.
        """
        return PolicyOpponent.load(folder, greedy, obs_builder)

    @staticmethod
    def load_env(
        folder: PathLike,
        extra_component_modules: Sequence[str] = (),
        data_folders: Sequence[PathLike] = (),
    ) -> ClashParallelEnv:
        """Creates an env with the config that a saved policy was trained with.

        Args:
            folder: A run directory, or the path of a policy file.
            extra_component_modules: The modules from which custom components may be imported.
            data_folders: The directories, besides the working directory, from which card data and
                snapshots may be read.

        Raises:
            FileNotFoundError: `folder` contains no policy file.
            ValueError: The file is corrupt, or refers to a module or path that is not allowed.
        """
        env_config = validate_data_paths(PolicyOpponent.load(folder).metadata.env, data_folders)
        return make_env_factory(env_config, extra_component_modules)()
