"""A corrupt file either raises `ValueError` when loaded, or is usable without further errors.

Battle snapshots have a checksum, so the engine's Rust tests fuzz their contents instead.
"""

import json
import tomllib
import traceback
import zlib
from contextlib import contextmanager
from pathlib import Path

import msgspec
import numpy as np
import pygame
import pytest
import safetensors.torch

import royalegym as rg
from royalegym.render import render_html
from royalegym.replay import FrameSequence, verify_trace
from royalegym.viser import messages
from royalelearn import Learner
from royalelearn.cli.config_file import Config, format_config
from royalelearn.envs.instantiate import COMPONENT_KEYS
from royalelearn.storage import checkpoint, run_directory, serialization
from royalesim import BLUE, RED, Battle, MatchSetup, Ruleset, ShuffleMode, cards, tile
from royalesim.ruleset import _format_toml
from royalesim.scenario import read_scenarios
from royaleviser.app.viewer import Viewer
from royaleviser.model.metric_history import MetricHistory
from royaleviser.model.timeline import Timeline
from royaleviser.rendering.layout import get_window_size
from royaleviser.sources.base import Source

ROOT = Path(__file__).parents[2]


def write_file(data, name="file"):
    Path(name).write_bytes(data)
    return Path(name)


def encode_toml(tables):
    try:
        return "\n".join(
            f"{_format_toml(key)} = {_format_toml(value)}" for key, value in tables.items()
        ).encode()
    except (AttributeError, TypeError) as error:
        raise ValueError("The corrupted tables cannot be encoded as TOML.") from error


@contextmanager
def forbid_value_errors():
    """Fails the test on `ValueError`, for code that uses data which has passed validation."""
    try:
        yield
    except ValueError as error:
        raise AssertionError(
            "The data passed validation but raised ValueError when used."
        ) from error


@contextmanager
def convert_explicit_type_errors():
    """Converts an explicit `raise TypeError` to `ValueError`, so it counts as a rejection.

    Components raise `TypeError` for a parameter of the wrong type, even one from a config file.
    """
    try:
        yield
    except TypeError as error:
        if traceback.extract_tb(error.__traceback__)[-1].line.startswith("raise TypeError"):
            raise ValueError(error) from error
        raise


@pytest.fixture
def render_timeline(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")

    def render_timeline(timeline):
        viewer = Viewer(Source(timeline))
        viewer.seek(timeline.ticks[-1])
        viewer.draw(pygame.Surface(get_window_size(8)))

    return render_timeline


def test_corrupt_trace_is_rejected_or_usable(fuzz, sample_directory, render_timeline):
    codecs = {"trace.msgpack": msgspec.msgpack, "trace.json": msgspec.json}

    def run_case(corruptor):
        # Corruption reaches the recorded battle states only in trace.json. In trace.msgpack they
        # are compressed, so zlib's checksum rejects the corruption first.
        name = corruptor.choice(list(codecs))
        data = corruptor.corrupt_document((sample_directory / name).read_bytes(), codecs[name])
        trace = rg.load_trace(write_file(data, name))
        with forbid_value_errors():
            verify_trace(trace)
            render_html(trace)
            render_timeline(Timeline.from_trace(trace))

    fuzz(run_case, 40)


def test_corrupt_datagram_is_rejected_or_usable(fuzz, sample_directory, render_timeline):
    trace = rg.load_trace(sample_directory / "trace.json")
    metadata = msgspec.msgpack.encode(trace.header.legend)
    frame_chunk = messages.FrameChunk(1, zlib.compress(metadata), trace.frames.pack(None))
    valid_message = messages.Message(7, 1, "run", frame_chunk, {"elo": 1000.0, "steps": 5.0})
    body = msgspec.msgpack.encode(valid_message)
    magic = messages.encode_message(valid_message).removesuffix(body)

    def run_case(corruptor):
        datagram, candidate_metadata = (
            magic + corruptor.corrupt_file(body),
            corruptor.choice([metadata, corruptor.corrupt_file(metadata)]),
        )
        message = messages.decode_message(datagram, messages.Message)
        MetricHistory().add_metrics(message.status or {})
        if message.chunk:
            messages.unpack_metadata(message.chunk.legend)
            timeline = Timeline(
                messages.unpack_metadata(zlib.compress(candidate_metadata)), message.run
            )
            timeline.add_frames(
                FrameSequence.unpack(message.chunk.frames, messages.MAX_UNPACKED_BYTES)
            )
            with forbid_value_errors():
                render_timeline(timeline)

    fuzz(run_case, 40)


def test_corrupt_snapshot_file_is_rejected_or_usable(fuzz, sample_directory):
    data = (sample_directory / "positions.msgpack").read_bytes()

    def run_case(corruptor):
        env = rg.make_env(
            state_mutator=rg.SnapshotStateMutator(write_file(corruptor.corrupt_document(data)))
        )
        env.reset(seed=0)
        env.step({"blue": 0, "red": 0})

    fuzz(run_case, 100)


def test_corrupt_pool_is_rejected_or_usable(fuzz, sample_directory):
    data = (sample_directory / "pool.msgpack").read_bytes()

    def run_case(corruptor):
        pool = rg.OpponentPool.load(write_file(corruptor.corrupt_document(data)))
        assert rg.OpponentPool.decode(pool.encode()).encode() == pool.encode()
        pool.sample(np.random.default_rng(0))

    fuzz(run_case, 200)


def test_corrupt_scenario_is_rejected_or_usable(fuzz, sample_directory):
    scenario_spec = json.loads((ROOT / "examples/scenarios.jsonl").read_bytes().splitlines()[-1])
    scenario_spec |= {
        "ticks": 150,
        "seed": 1,
        "level": 9,
        "elixir": [9, 9],
        "tower_troops": ["Chef", 1],
    }
    scenario_spec |= {"forms": [["base", "hero", "evolution", *["base"] * 5]] * 2}
    scenario_spec["plays"].append({"tick": 120, "team": 0, "ability": 0})

    def run_case(corruptor):
        for scenario in read_scenarios(
            write_file(corruptor.corrupt_file(json.dumps(scenario_spec).encode(), msgspec.json))
        ):
            json.dumps(scenario.run(every=500))

    fuzz(run_case, 100)


def test_corrupt_card_data_is_rejected_or_usable(fuzz, sample_directory):
    paths = sorted(path for path in (ROOT / "data").rglob("*.toml") if path.name != "Cargo.toml")
    # The data files are parsed outside `run_case`, which tolerates `ValueError`, so that a file
    # that is not valid TOML fails the test.
    documents = [tomllib.loads(path.read_text("utf-8")) for path in paths]
    names = [card.name for card in cards()]

    def run_case(corruptor):
        tables = corruptor.choice(documents)
        write_file(encode_toml(corruptor.corrupt_tree(tables)), "patch.toml")
        deck = list(dict.fromkeys([*tables.get("card", ()), *names]))[:8]
        setup = MatchSetup(deck, ShuffleMode.NONE, 100, elixir_milli=[10_000] * 2)
        battle = Battle(setup, ruleset=Ruleset("."))
        battle.play(BLUE, 0, *tile(3, 14))
        battle.play(RED, 0, *tile(3, 17))
        battle.step(ticks=200)
        assert Battle.load(battle.save(), battle.ruleset).state().tick == battle.state().tick

    fuzz(run_case, 60)


def test_corrupt_run_config_is_rejected_or_usable(fuzz, sample_directory):
    def drop_none_values(table):
        return {key: value for key, value in table.items() if value is not None}

    tables = tomllib.loads(format_config(Config()))
    env = Learner.load_env(sample_directory / "run").config()
    tables["env"] |= json.loads(
        json.dumps({role: env[role] for role in COMPONENT_KEYS}), object_hook=drop_none_values
    )

    def run_case(corruptor):
        config = Config.load(write_file(encode_toml(corruptor.corrupt_tree(tables))))
        with convert_explicit_type_errors():
            config.make_env_factory()().reset(seed=0)

    fuzz(run_case, 100)


def corrupt_tensor_file(path, corruptor):
    """Returns a corrupted copy of the policy or checkpoint at `path`, with a valid checksum."""
    tensors = safetensors.torch.load(path.read_bytes())
    del tensors["sha256"]
    header = msgspec.msgpack.decode(tensors.pop("plain_data").numpy().tobytes())
    if corruptor.random() < 0.8:
        return serialization.encode_tensor_file(corruptor.corrupt_tree(header), tensors)
    tensor = tensors.pop(name := corruptor.choice(sorted(tensors)))
    replacements = [{}, {name: tensor.flatten()[:1]}, {name: tensor / 0}, {name: tensor[None]}]
    return serialization.encode_tensor_file(header, tensors | corruptor.choice(replacements))


def test_corrupt_policy_file_is_rejected_or_usable(fuzz, sample_directory):
    def run_case(corruptor):
        path = write_file(
            corrupt_tensor_file(sample_directory / "run" / run_directory.POLICY_FILE, corruptor)
        )
        env, opponent = Learner.load_env(path), Learner.load_policy(path)
        rg.play_battle(rg.make_env(truncation_cond=rg.StepLimitCondition(12)), opponent, "noop")
        env.reset(seed=0)

    fuzz(run_case, 25)


@pytest.mark.filterwarnings("ignore:The checkpoint's battles failed to load")
def test_corrupt_checkpoint_is_rejected_or_usable(fuzz, sample_directory):
    settings = msgspec.structs.asdict(
        Learner.load_policy(sample_directory / "run").metadata.settings
    )
    learner = Learner(lambda: Learner.load_env(sample_directory / "run"), doctor=False, **settings)
    learner.learn(1)
    trainer, (path,) = learner.trainer, checkpoint.list_candidates(learner.save_dir)

    def run_case(corruptor):
        trainer.set_state(*checkpoint.decode_checkpoint(corrupt_tensor_file(path, corruptor), path))
        trainer.league.get_metrics()

    fuzz(run_case, 30)
