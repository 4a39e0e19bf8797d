"""Each preflight check fails for the defect that it is meant to detect."""

import shutil
import sys
import types
from pathlib import Path

import numpy as np
import psutil
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode

import royalegym as rg
from royalegym.env.batch.episode_stats import EpisodeStats
from royalegym.protocol import DeployCommand
from royalelearn.cli import main
from royalelearn.preflight import CHECKS, run_preflight_checks
from royalelearn.settings import Settings
from royalesim import card_id


def get_failures(settings=None, run_directory="runs", **components):
    results = run_preflight_checks(
        rg.EnvFactory(**components), Settings.of(**(settings or {})), Path(run_directory)
    )
    return {result.name: result.detail for result in results if not result.has_passed}


class MissingVectorBuilder(rg.SpatialObsBuilder):
    def make_kernels(self, engine):
        return {"spatial": super().make_kernels(engine)["spatial"]}

    def vector_layout(self):
        return []


class NarrowBoundsBuilder(rg.SpatialObsBuilder):
    def observation_space(self):
        space = super().observation_space()
        space["vector"] = spaces.Box(0, 0.5, space["vector"].shape)
        return space


class RenamedHandFieldBuilder(rg.SpatialObsBuilder):
    def vector_offsets(self):
        return {
            key.replace("hand_cards", "renamed"): offset
            for key, offset in super().vector_offsets().items()
        }


class TransposedParser(rg.TileActionParser):
    def encode(self, slot, x, y):
        return 1 + (slot * self.nx + x) * self.ny + y


class UnrotatedRedParser(rg.TileActionParser):
    def commands(self, actions, frames):
        return super().commands(actions.reshape(-1, 1).repeat(2, 1), frames)[:, 0].reshape(-1, 2, 3)


class MissingNoopParser(rg.TileActionParser):
    def parse(self, action, state, team):
        return DeployCommand(team, 0, 0, 0) if action == 0 else super().parse(action, state, team)


class MaskedNoopBuilder(rg.SpatialObsBuilder):
    def build(self, state, team, action_mask):
        obs = super().build(state, team, action_mask)
        obs["action_mask"][0] = not state.game_over
        return obs


class FlippedMaskPlanesBuilder(rg.SpatialObsBuilder):
    def build(self, state, team, action_mask):
        obs = super().build(state, team, action_mask)
        return obs | {"mask_planes": obs["mask_planes"][:, ::-1].copy()}


class InvalidCardMaskParser(rg.TileActionParser):
    """Marks every position as legal for `card`, whenever `card` is playable."""

    def __init__(self, card):
        super().__init__()
        self.card = card

    def fill_masks(self, frames, seats, out):
        super().fill_masks(frames, seats, out)
        planes = out[:, 1:2305].reshape(len(out), 4, -1)
        is_target_card = frames.players["hand"].reshape(-1, 4)[seats] == card_id(self.card)
        out[:, 1:2305] |= (is_target_card & planes.any(axis=2)).repeat(planes.shape[2], axis=1)


class FalseStaticPlaneBuilder(rg.SpatialObsBuilder):
    def __init__(self, plane):
        super().__init__()
        self.plane = plane

    def spatial_layout(self):
        return [
            (name, is_static or name == self.plane) for name, is_static in super().spatial_layout()
        ]


class RandomConfigReward(rg.WinLossReward):
    def config(self):
        return {"nonce": int(np.random.default_rng().integers(2**62))}


@pytest.mark.parametrize(
    ("check_name", "components", "expected_message"),
    [
        ("keys", {"obs_builder": MissingVectorBuilder}, "MissingVectorBuilder has no 'vector'"),
        ("keys", {"obs_builder": NarrowBoundsBuilder}, "outside the bounds"),
        ("hand fields", {"obs_builder": RenamedHandFieldBuilder}, "no 'own_hand_cards' field"),
        ("action arithmetic", {"action_parser": TransposedParser}, "encode(0, 1, 0) is 33"),
        (
            "action arithmetic",
            {"action_parser": UnrotatedRedParser},
            "Action 1 of red plays (slot, x, y) = (0, 17, 31)",
        ),
        ("no-op", {"action_parser": MissingNoopParser}, "Action 0 must be no-op"),
        ("no-op", {"obs_builder": MaskedNoopBuilder}, "action_mask[0] is 0"),
        ("mask planes", {"obs_builder": FlippedMaskPlanesBuilder}, "mask_planes must equal"),
        ("config stamps", {"reward_fn": RandomConfigReward}, "config()['reward_fn'] differs"),
    ],
)
def test_invalid_component_fails_its_check(check_name, components, expected_message):
    assert expected_message in get_failures(**components)[check_name]


@pytest.mark.parametrize("card", ["Knight", "Ronin", "Elixir Collector", "Mirror"])
def test_invalid_mask_is_detected_for_every_reachable_card(card):
    mutator = rg.WeightedStateMutator(
        [(rg.DefaultStateMutator("xbow"), 1), (rg.DefaultStateMutator("random"), 0)]
    )
    assert (
        card
        in get_failures(action_parser=InvalidCardMaskParser(card), state_mutator=mutator)["masks"]
    )


class ConstantAbilityMaskParser(rg.TileActionParser):
    def __init__(self, mask_value):
        super().__init__(ability_buttons=True)
        self.mask_value = mask_value

    def fill_masks(self, frames, seats, out):
        super().fill_masks(frames, seats, out)
        out[:, -3] = self.mask_value


class SwappedAbilitiesParser(rg.TileActionParser):
    def commands(self, actions, frames):
        first_ability = self.encode_press(0)
        return super().commands(
            np.where(actions == first_ability, first_ability + 1, actions), frames
        )


@pytest.mark.parametrize("card", ["Archer Queen", "Hero Ice Golem"])
def test_ability_mask_must_match_ability_availability(card):
    mutator = rg.DefaultStateMutator([card, *rg.STARTER_DECK[1:]])
    assert get_failures(state_mutator=mutator) == {}
    for mask_value in (0, 1):
        failures = get_failures(
            state_mutator=mutator, action_parser=ConstantAbilityMaskParser(mask_value)
        )
        assert f"the mask has {mask_value} for blue's action 2305" in failures["buttons"]
    assert (
        "in order"
        in get_failures(state_mutator=mutator, action_parser=SwappedAbilitiesParser)["buttons"]
    )


def test_random_decks_with_forms_pass():
    assert get_failures(state_mutator=rg.DefaultStateMutator("random-forms")) == {}


def test_invalid_mask_for_an_unreachable_card_is_ignored():
    assert get_failures(action_parser=InvalidCardMaskParser("Ronin")) == {}


def test_every_dynamic_plane_declared_static_is_detected():
    planes = [
        name for name, is_static in rg.make_env().obs_builder.spatial_layout() if not is_static
    ]
    mutator = rg.DefaultStateMutator("random")
    failures = {
        plane: get_failures(
            obs_builder=FalseStaticPlaneBuilder(plane),
            state_mutator=mutator,
            engine=rg.RustEngine(card_names=rg.STARTER_DECK),
        )
        for plane in planes
    }
    assert [
        plane for plane in planes if repr(plane) not in failures[plane].get("static planes", "")
    ] == []


def test_unsupported_autoreset_mode_fails(monkeypatch):
    monkeypatch.setattr(rg.ClashSelfPlayVecEnv, "_add_final_infos", lambda *_: None)
    assert "without final_obs" in get_failures()["autoreset"]
    monkeypatch.setattr(
        "royalegym.env.vector.AutoresetMode",
        types.SimpleNamespace(SAME_STEP=AutoresetMode.NEXT_STEP),
    )
    assert "NEXT_STEP" in get_failures()["autoreset"]


def test_missing_episode_statistic_fails(monkeypatch):
    monkeypatch.setattr(EpisodeStats, "get_stats", lambda *_: {"episode_steps": 1})
    assert "no 'episode_ticks'" in get_failures()["episode statistics"]


def test_missing_env_config_key_fails(monkeypatch):
    monkeypatch.setattr(rg.ClashParallelEnv, "config", lambda _: {})
    assert "no 'calibration_digest'" in get_failures()["config stamps"]


def test_curriculum_requires_weighted_mutator_with_matching_weight_count():
    settings = {"curriculum": [{"at": 0, "weights": [1, 2]}]}
    assert "needs a WeightedStateMutator" in get_failures(settings)["curriculum"]
    mutator = rg.WeightedStateMutator([(rg.DefaultStateMutator("starter"), 1)])
    assert "must be 1 numbers" in get_failures(settings, state_mutator=mutator)["curriculum"]


def test_insufficient_system_resources_fail(monkeypatch):
    assert "device is 'cuda:99'" in get_failures({"device": "cuda:99"})["device"]
    Path("file").touch()
    assert "Cannot create a file in" in get_failures(run_directory="file/run")["disk"]
    monkeypatch.setattr(psutil, "virtual_memory", lambda: types.SimpleNamespace(available=4e9))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: types.SimpleNamespace(free=1e6))
    assert set(get_failures()) == {"disk"}
    assert "Lower n_envs or rows_per_update" in get_failures({"rows_per_update": 10**6})["memory"]


def test_doctor_prints_one_line_per_check_and_train_runs_the_checks_first(write_config, capsys):
    main(["doctor"])
    assert [line[:2] for line in capsys.readouterr().out.splitlines()] == ["ok"] * len(CHECKS)
    invalid_config = write_config("curriculum = [{ at = 0, weights = [1] }]")
    for command in ("doctor", "train"):
        with pytest.raises(SystemExit, match="curriculum"):
            main([command, "--config", invalid_config])
    assert not Path("runs").exists()


def test_uninstalled_dashboard_fails(monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", None)
    assert "pip install wandb" in get_failures({"log_to_wandb": True})["dashboards"]


def test_oversized_checkpoint_estimate_fails():
    settings = {"trunk_width": 2048, "pool_size": 256}
    assert "A checkpoint would be about" in get_failures(settings)["disk"]
