"""User-defined components, and the errors that name a component with an invalid return value."""

import json
import pickle
import threading

import numpy as np
import pytest
from gymnasium import spaces

import royalegym as rg
from royalegym.protocol import DeployCommand

ALL_LEGAL_MASK = np.ones(2305, np.int8)
ZERO_VECTOR = np.zeros(2, np.float32)


def get_observation_space(self):
    return spaces.Dict({"vector": spaces.Box(0, 1, (2,)), "action_mask": self.mask_space})


def create_faulty_component(base_class, **methods):
    return type("Faulty", (base_class,), methods)()


def make_constant_function(value):
    return lambda *_: value


def make_builder_kwargs(value):
    return {
        "obs_builder": create_faulty_component(
            rg.ObsBuilder,
            observation_space=get_observation_space,
            build=make_constant_function(value),
        )
    }


def make_batch_builder_kwargs(fill):
    return {
        "obs_builder": create_faulty_component(
            rg.BatchObsBuilder, observation_space=get_observation_space, fill=fill
        )
    }


def make_reward_kwargs(base_class, **methods):
    terms = [(rg.WinLossReward(), 1), (create_faulty_component(base_class, **methods), 0.5)]
    return {"reward_fn": rg.CombinedReward(terms)}


def make_parser_kwargs(**methods):
    return {"action_parser": create_faulty_component(rg.TileActionParser, **methods)}


FAULTS = [
    (
        make_builder_kwargs({"vector": np.zeros(3, np.float32), "action_mask": ALL_LEGAL_MASK}),
        r"shape \(3,\).*\(2,\)",
    ),
    (
        make_builder_kwargs({"vector": np.zeros(2), "action_mask": ALL_LEGAL_MASK}),
        "float64.*float32",
    ),
    (
        make_builder_kwargs({"vector": ZERO_VECTOR + np.nan, "action_mask": ALL_LEGAL_MASK}),
        "NaN into 'vector'",
    ),
    (make_builder_kwargs({"vector": ZERO_VECTOR}), r"keys \['vector'\]"),
    (make_builder_kwargs(ZERO_VECTOR), "ndarray"),
    (
        make_batch_builder_kwargs(lambda self, frames, seats, out: out.update(vector=ZERO_VECTOR)),
        r"shape \(2,\)",
    ),
    (make_batch_builder_kwargs(lambda self, frames, seats, out: out["vector"].fill(np.nan)), "NaN"),
    (make_reward_kwargs(rg.RewardFunction, get_reward=make_constant_function(float("nan"))), "NaN"),
    (
        make_reward_kwargs(rg.RewardFunction, get_reward=make_constant_function(None)),
        "NoneType, not a number",
    ),
    (
        make_reward_kwargs(rg.RewardFunction, get_reward=make_constant_function(ZERO_VECTOR)),
        "ndarray, not a number",
    ),
    (
        make_reward_kwargs(rg.BatchReward, rewards=make_constant_function(ZERO_VECTOR)),
        r"shape \(2,\)",
    ),
    (
        make_reward_kwargs(
            rg.BatchReward, rewards=lambda self, prev, now: np.full((len(now), 2), np.inf)
        ),
        "infinity",
    ),
    (
        make_reward_kwargs(rg.PotentialReward, potential=make_constant_function(1.0)),
        "potential returned 1.0",
    ),
    (
        {
            "reward_fn": create_faulty_component(
                rg.RewardFunction, get_reward=make_constant_function(np.nan)
            )
        },
        "NaN",
    ),
    (
        {
            "termination_cond": create_faulty_component(
                rg.DoneCondition, is_done=make_constant_function(None)
            )
        },
        "None",
    ),
    (
        {
            "truncation_cond": create_faulty_component(
                rg.BatchDoneCondition, are_done=make_constant_function(ZERO_VECTOR)
            )
        },
        "float32",
    ),
    (
        {
            "state_mutator": create_faulty_component(
                rg.StateMutator, build=make_constant_function("starter")
            )
        },
        "'starter'",
    ),
    (make_parser_kwargs(action_mask=make_constant_function(ALL_LEGAL_MASK[:5])), r"shape \(5,\)"),
    (make_parser_kwargs(action_mask=make_constant_function(ALL_LEGAL_MASK / 2)), "float64"),
    (
        make_parser_kwargs(action_mask=make_constant_function(0 * ALL_LEGAL_MASK)),
        "masked out action 0",
    ),
    (make_parser_kwargs(fill_masks=make_constant_function(None)), "masked out action 0"),
    (make_parser_kwargs(parse=make_constant_function((0, 1, 2))), "DeployCommand"),
    (
        make_parser_kwargs(parse=lambda self, action, state, team: DeployCommand(team, 0, 0.5, 9)),
        "0.5",
    ),
    (
        make_parser_kwargs(commands=lambda self, actions, frames: np.zeros((len(frames), 2, 3))),
        "float64",
    ),
]


@pytest.mark.parametrize("game_count", [1, 2])
@pytest.mark.parametrize(("env_kwargs", "message"), FAULTS)
def test_invalid_return_value_error_names_component_on_first_call(env_kwargs, message, game_count):
    vector_env = rg.ClashSelfPlayVecEnv(game_count, rg.EnvFactory(**env_kwargs))

    def reset_and_step():
        vector_env.reset()
        vector_env.step([0] * vector_env.num_envs)

    with pytest.raises((TypeError, ValueError), match=message) as error:
        reset_and_step()
    assert "Faulty" in str(error.value)


def test_batch_builder_receives_zeroed_arrays():
    def fill(self, frames, seats, out):
        out["vector"][np.arange(len(seats)), seats % 2] += 1

    vector_env = rg.ClashSelfPlayVecEnv(
        2, rg.EnvFactory(**make_batch_builder_kwargs(fill)), copy=False
    )
    vector_env.reset()
    assert vector_env.step([0] * 4)[0]["vector"].tolist() == [[1, 0], [0, 1]] * 2


def test_built_in_builder_subclass_can_add_observation_key(arrays_equal):
    class TickObsBuilder(rg.EntitySetObsBuilder):
        def observation_space(self):
            return spaces.Dict({**super().observation_space(), "tick": spaces.Box(0, 7000, ())})

        def fill(self, frames, seats, out):
            super().fill(frames, seats, out)
            out["tick"][:] = frames.games["tick"][seats // 2]

    base_env, extended_env = (
        rg.make_env(obs_builder=builder_class())
        for builder_class in (rg.EntitySetObsBuilder, TickObsBuilder)
    )
    base_env.reset(seed=0)
    extended_env.reset(seed=0)
    obs = extended_env.step({})[0]["red"]
    assert obs.pop("tick") == 10
    assert arrays_equal(obs, base_env.step({})[0]["red"])


def test_parser_can_define_any_discrete_space():
    class BridgeActionParser(rg.ActionParser):
        space = spaces.Discrete(5)

        def bind(self, engine):
            self.engine = engine

        def parse(self, action, state, team):
            position = rg.to_own(self.engine.arena(), team, *rg.tile(3, 13))
            return DeployCommand(team, action - 1, *position) if action else None

        def action_mask(self, state, team):
            commands = [self.parse(action, state, team) for action in range(1, 5)]
            return np.array(
                [True, *(self.engine.check_deploy(command) == 0 for command in commands)]
            )

    env_fn = rg.EnvFactory(action_parser=BridgeActionParser)
    assert "mask_planes" not in env_fn().reset()[0]["blue"]
    assert rg.evaluate("random", "noop", env_fn, games=2).score_rate == 1


class UnpicklableArgumentReward(rg.CrownReward):
    def __init__(self, lock, weight=1.0):
        self.weight = weight


def test_config_tracks_attributes_and_does_not_retain_arguments():
    component = UnpicklableArgumentReward(threading.Lock(), np.float32(2))
    assert json.loads(json.dumps(component.config()))["weight"] == 2
    component.weight = 3
    assert pickle.loads(pickle.dumps(component)).config()["weight"] == 3


def test_vector_env_uses_overridden_action_mask_or_parse():
    class FirstSlotMaskedParser(rg.TileActionParser):
        def action_mask(self, state, team):
            mask = super().action_mask(state, team)
            mask[1:577] = 0
            return mask

    class NoopParser(rg.TileActionParser):
        def parse(self, action, state, team):
            return None

    for parser_class, first_slot_is_legal, expected_status in (
        (FirstSlotMaskedParser, False, 0),
        (NoopParser, True, -1),
    ):
        vector_env = rg.ClashSelfPlayVecEnv(2, rg.EnvFactory(action_parser=parser_class))
        obs, _ = vector_env.reset(options={"setup": rg.MatchSetup(start_tick=100)})
        assert obs["mask_planes"][:, 0].any() == first_slot_is_legal
        *_, infos = vector_env.step([parser_class().encode(1, 3, 10)] * 4)
        assert infos["deploy_status"].tolist() == [expected_status] * 4
