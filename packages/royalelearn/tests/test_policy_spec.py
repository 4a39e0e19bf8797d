"""The trainer supports any observation space and any discrete action space."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium import spaces

import royalegym as rg
import royalelearn
from royalegym.protocol import NO_COMMAND, DeployCommand, DeployStatus
from royalelearn import Learner
from royalelearn.policy.batch import ObservationBatch
from royalelearn.policy.decision_scheduler import PLAY
from royalelearn.policy.spec import PolicySpec


class MixedBoxObsBuilder(rg.ObsBuilder):
    def observation_space(self):
        return spaces.Dict(
            {
                "towers.hp": spaces.Box(0, np.inf, (2, 3), np.float64),
                "hand": spaces.Box(-1, 200, (4,), np.int64),
                "image": spaces.Box(0, 255, (3, 50, 7), np.uint8),
                "overtime": spaces.Box(0, 1, (), np.bool_),
                "action_mask": self.mask_space,
            }
        )

    def build(self, state, team, action_mask):
        player, enemy = state.players[team], state.players[1 - team]
        return {
            "towers.hp": np.array([player.tower_hp, enemy.tower_hp], np.float64),
            "hand": np.array(player.hand),
            "image": np.full((3, 50, 7), state.tick % 256, np.uint8),
            "overtime": np.array(state.overtime),
            "action_mask": action_mask,
        }


class BridgeActionParser(rg.ActionParser):
    space = spaces.Discrete(5)

    def bind(self, engine):
        self.engine = engine

    def parse(self, action, state, team):
        position = rg.to_own(self.engine.arena(), team, *rg.tile(3, 13))
        return DeployCommand(team, action - 1, *position) if action else None

    def action_mask(self, state, team):
        statuses = [
            self.engine.check_deploy(self.parse(action, state, team)) for action in range(1, 5)
        ]
        return np.array([1, *(status == DeployStatus.OK for status in statuses)], np.int8)


REVEAL_ALL = dict.fromkeys(rg.Reveal().as_dict(), True)
ENV_OPTIONS = {
    "entity-list": {"obs_builder": rg.EntityListObsBuilder},
    "spatial": {"obs_builder": rg.SpatialObsBuilder},
    "spatial-with-options": {
        "obs_builder": rg.SpatialObsBuilder(
            REVEAL_ALL,
            card_identity=True,
            unit_identity=True,
            unit_status=True,
            spell_aim_after_ticks=3,
        )
    },
    "custom-observations": {"obs_builder": MixedBoxObsBuilder},
    "half-tiles": {"obs_builder": rg.EntitySetObsBuilder, "action_parser": rg.HalfTileActionParser},
    "custom-actions": {"obs_builder": rg.EntitySetObsBuilder, "action_parser": BridgeActionParser},
    "mock-engine": {"obs_builder": rg.SpatialObsBuilder, "engine": "mock"},
    "delayed": {"obs_builder": rg.EntitySetObsBuilder, "command_delay_ticks": 21},
}


@pytest.mark.parametrize("env_options", ENV_OPTIONS.values(), ids=ENV_OPTIONS)
def test_policy_trains_saves_and_plays_with_any_spaces(
    make_learner, collect_rollout, flatten_weights, env_options
):
    build_env = rg.EnvFactory(**env_options)
    learner = make_learner(build_env, doctor=True, n_envs=4, scripted_share=0.5, snapshot_every=1)
    initial_weights = flatten_weights(learner).clone()
    learner.learn(2500)
    assert not torch.equal(initial_weights, flatten_weights(learner))
    observations, actions, *_ = collect_rollout(learner, 64)
    log_probs = learner.policy.evaluate_actions(observations, actions).log_prob.detach().numpy()
    np.testing.assert_allclose(log_probs, actions.log_prob, atol=1e-4)
    assert (actions.action_type == PLAY).any()
    bot = Learner.load_policy(learner.save_dir)
    assert rg.play_battle(build_env(), bot, "noop").winner == rg.Winner.BLUE


@pytest.mark.parametrize(
    "parser",
    [
        rg.TileActionParser(ability_buttons=False),
        rg.HalfTileActionParser(ability_buttons=True),
        rg.HalfTileActionParser(),
        BridgeActionParser(),
    ],
)
def test_policy_plays_legally_with_any_action_parser(make_learner, parser):
    env = rg.ClashGymEnv(opponent=make_learner(n_envs=1).bot(), action_parser=parser)
    env.reset(seed=0)
    statuses = {env.step(0)[-1]["opponent_deploy_status"] for _ in range(60)}
    assert statuses == {NO_COMMAND, DeployStatus.OK}


def test_tile_policy_selects_the_same_tile_with_half_tile_parser(make_learner):
    def get_first_play(parser):
        env = rg.ClashGymEnv(opponent=bot, action_parser=parser)
        env.reset(seed=0)
        while not env.unwrapped.parallel.battle_state.plays:
            env.step(0)
        (play,) = env.unwrapped.parallel.battle_state.plays
        return play.card_id, play.x // 18_000, play.y // 18_000

    bot = make_learner(n_envs=1).bot()
    assert get_first_play(rg.HalfTileActionParser()) == get_first_play(rg.TileActionParser())


def test_custom_obs_builder_must_be_passed_and_is_never_imported(make_learner):
    run_directory = make_learner(rg.EnvFactory(obs_builder=MixedBoxObsBuilder), n_envs=1).save_dir
    with pytest.raises(ValueError, match=r"reads MixedBoxObsBuilder's observations.*obs_builder"):
        rg.play_battle(rg.make_env(), Learner.load_policy(run_directory))
    with pytest.raises(ValueError, match="extra_component_modules"):
        Learner.load_env(run_directory)
    bot = Learner.load_policy(run_directory, obs_builder=MixedBoxObsBuilder())
    assert rg.play_battle(rg.make_env(), bot, "noop").winner == rg.Winner.BLUE


def test_storage_dtype_follows_the_declared_bounds():
    policy_spec = PolicySpec.from_env(rg.make_env(obs_builder=MixedBoxObsBuilder()))
    assert {key: spec.storage_dtype for key, spec in policy_spec.inputs.items()} == {
        "towers.hp": "float32", "hand": "int16", "image": "uint8", "overtime": "uint8",
    }  # fmt: skip


def test_static_planes_are_stored_once_and_masks_are_bit_packed(make_learner, collect_rollout):
    learner = make_learner(rg.make_env, n_envs=2)
    obs, policy_spec = learner.env.observe(), learner.policy.spec
    static_indices = [
        index
        for index, (_, is_static) in enumerate(rg.make_env().obs_builder.spatial_layout())
        if is_static
    ]
    stored_planes = ObservationBatch.from_observations(obs, policy_spec).arrays["spatial"]
    assert (stored_planes.shape[1], stored_planes.dtype) == (
        obs["spatial"].shape[1] - len(static_indices),
        np.float16,
    )
    loaded_policy = Learner.load_policy(learner.save_dir).policy
    (static_planes,) = (
        value for name, value in loaded_policy.state_dict().items() if name.endswith("static")
    )
    assert static_planes.any()
    assert np.array_equal(static_planes, obs["spatial"][0, static_indices])
    assert (
        collect_rollout(learner, 8).actions.packed_position_mask.shape[1]
        == policy_spec.position_count // 8
    )


def test_default_env_sizes_are_not_hard_coded():
    env = rg.make_env()
    sizes = {
        env.action_space().n,
        env.action_space().n - 1,
        PolicySpec.from_env(env).position_count,
        18,
        123,
    }
    sizes.add(env.observation_space()["vector"].shape[0])
    # charts.py is excluded from the search for hard-coded observation and action sizes, because its
    # numbers are pixel coordinates.
    paths = Path(royalelearn.__file__).parent.rglob("*.py")
    source = "".join(path.read_text("utf-8") for path in paths if path.stem != "charts")
    assert sizes.isdisjoint(map(int, re.findall(r"(?<![\w.])\d+(?![\w.])", source)))


def test_scripted_opponent_is_rejected_without_a_grid_action_parser(make_learner):
    with pytest.raises(ValueError, match=r"need a GridActionParser.*BridgeActionParser"):
        make_learner(rg.EnvFactory(action_parser=BridgeActionParser), opponent="push")


def test_id_planes_have_the_ids_input_type():
    builder = rg.SpatialObsBuilder(card_identity=True, unit_identity=True, spell_identity=True)
    inputs = PolicySpec.from_env(rg.make_env(obs_builder=builder)).inputs
    assert {inputs[key].input_type for key in ("card_ids", "unit_ids", "spell_ids")} == {"ids"}
