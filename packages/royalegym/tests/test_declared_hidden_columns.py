"""Battle-state fields declared hidden affect neither observations nor `fair_view`."""

import numpy as np
import pytest

from royalegym import BLUE, RED, Frames, SpatialObsBuilder, fair_view, make_env
from royalesim.frames import DTYPES
from royalesim.information import PUBLIC_AIM_MOTIONS, PUBLIC_COLUMNS
from royalesim.native import NativeFrames

DECK = "Evo Knight, Hero Musketeer, Fireball, Arrows, Goblin Barrel, Miner, Archers, Zap"


def modify_hidden_columns(frames, enemy_team, buff_names):
    """Returns the battle state `frames` with every hidden value of `enemy_team` changed."""
    tables = {}
    for name, dtype in DTYPES.items():
        values = frames.packed_memory if name == "memory" else frames.native.get_table(name)
        table = values.copy().view(dtype)
        if "team" in dtype.names:
            is_enemy = table["team"] == enemy_team
        else:
            is_enemy = np.arange(len(table)) == enemy_team
        if name == "spells":
            is_enemy &= ~np.isin(table["motion"], PUBLIC_AIM_MOTIONS)
        for column in set(dtype.names) - PUBLIC_COLUMNS[name]:
            table[column][is_enemy] = table[column][is_enemy] == 0
        tables[name] = table.view(np.int32)
    memory = tables.pop("memory")
    return Frames(NativeFrames(tables), memory, buff_names)


@pytest.mark.parametrize("team", [BLUE, RED])
def test_hidden_columns_change_neither_optional_planes_nor_fair_view(team):
    builder = SpatialObsBuilder(unit_identity=True, spell_identity=True, unit_actions=True)
    env = make_env(deck=DECK, obs_builder=builder)
    observations, _ = env.reset(seed=0)
    rng, enemy_spell_count = np.random.default_rng(0), 0
    for _ in range(120):
        masks = {agent: obs["action_mask"] for agent, obs in observations.items()}
        actions = {agent: rng.choice(np.flatnonzero(mask)) for agent, mask in masks.items()}
        observations, *_ = env.step(actions)
        state, expected = env.battle_state, observations[("blue", "red")[team]]
        frames = state.source[0]
        modified = modify_hidden_columns(frames, 1 - team, env.engine.ruleset.buff_names).state(0)
        enemy_spell_count += sum(spell.team != team for spell in state.spells)

        assert modified.players != state.players
        actual = env.obs_builder.build(modified, team, expected["action_mask"])
        np.testing.assert_equal(actual, expected)
        assert vars(fair_view(modified, team)) == vars(fair_view(state, team))
    assert enemy_spell_count > 0
