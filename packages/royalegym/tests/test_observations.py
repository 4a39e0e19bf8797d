"""Compares each observation plane, column and field with values computed from `BattleState`."""

import dataclasses

import numpy as np
import pytest

import royalegym as rg
from royalegym import BLUE, RED, EntityKind, Reveal, SpatialObsBuilder, make_env, tile
from royalegym.obs import spatial_channels, vector_layout, vector_offsets
from royalegym.protocol import (
    STATUS_ABILITY_ACTIVE,
    STATUS_CHARGED,
    STATUS_CLONE,
    STATUS_HIDDEN,
    STATUS_INVISIBLE,
    STATUS_RAGED,
    STATUS_SLOWED,
    STATUS_UNDERGROUND,
    STATUS_WINDUP,
    TILE,
    DeployStatus,
    SpellMotion,
    status_of,
)

ENGINE = rg.RustEngine()
ARENA, CARDS = ENGINE.arena(), ENGINE.cards()
ALL_REVEALED = Reveal(*[True] * 6)
AGENTS = ("blue", "red")


def to_own_position(team, x, y):
    x, y = rg.to_own(ARENA, team, x, y)
    return min(max(x, 0), ARENA.width), min(max(y, 0), ARENA.height)


def to_own_tile(team, x, y):
    """Returns the `(row, column)` tile of position `(x, y)` in the coordinate frame of `team`."""
    x, y = to_own_position(team, x, y)
    return min(y // TILE, 31), min(x // TILE, 17)


def get_visible_entities(state, team):
    return [
        entity
        for entity in state.entities
        if entity.team == team or not status_of(entity) & STATUS_INVISIBLE
    ]


def was_stunned(entity, since_tick):
    return entity.stun_ticks > 0 or entity.last_stunned_tick >= since_tick


def compute_expected_planes(state, team, since_tick):
    names = [name for name, _ in spatial_channels()]
    planes = {name: np.zeros((32, 18)) for name in names if name.startswith(("own", "enemy"))}
    for entity in get_visible_entities(state, team):
        side, tile_index = (
            "own" if entity.team == team else "enemy",
            to_own_tile(team, entity.x, entity.y),
        )
        troops = "air_troops" if entity.flying else "ground_troops"
        category = {EntityKind.TROOP: troops, EntityKind.BUILDING: "buildings"}.get(
            entity.kind, "towers"
        )
        planes[f"{side}_{category}"][tile_index] += 1
        planes[f"{side}_hp"][tile_index] += entity.hp / 1000
        planes[f"{side}_deploying"][tile_index] += entity.deploy_ticks > 0
        planes[f"{side}_stunned"][tile_index] += was_stunned(entity, since_tick)
    for spell in state.spells:
        planes["own_spells" if spell.team == team else "enemy_spells"][
            to_own_tile(team, spell.x, spell.y)
        ] += 1
        planes["own_spell_aim"][to_own_tile(team, spell.aim_x, spell.aim_y)] += spell.team == team
    del planes["enemy_troop_zone"]
    return planes


def encode_one_hot(*cards):
    return np.eye(len(CARDS) + 1)[list(cards)].ravel()


def encode_multi_hot(cards):
    return np.isin(np.arange(len(CARDS)), list(cards))


def compute_expected_vector(state, team, played_cards, last_play_tick):
    own, enemy = state.players[team], state.players[1 - team]
    own_plays, enemy_plays = [-1] * 8 + played_cards[team], played_cards[1 - team]
    queue = own_plays[-(4 + own.hand.count(-1)) :]
    candidates = set(enemy_plays) if len(set(enemy_plays)) == 8 else set(range(len(CARDS)))
    overtime_remaining = (6000 - state.tick) / 2400 if state.overtime else 0
    return {
        "own_elixir": own.elixir_milli / 10_000,
        "enemy_elixir": enemy.elixir_milli / 10_000,
        "own_hand_cards": encode_one_hot(*own.hand),
        "own_hand_cost": np.divide(own.hand_costs, 10),
        "own_hand_affordable": [0 <= 1000 * cost <= own.elixir_milli for cost in own.hand_costs],
        "own_hand_pending": [0] * 4,
        "own_pending_cost": 0,
        "own_next_card": encode_one_hot(own.next_card),
        "own_cycle_6_8": encode_one_hot(*queue[1:4]),
        "own_deck": encode_multi_hot([*own.hand, own.next_card, *own_plays]),
        "own_last_card": encode_one_hot(own_plays[-1]),
        "own_ticks_since_play": (state.tick - last_play_tick[team]) / 600,
        "enemy_cards_seen": encode_multi_hot(enemy_plays),
        "enemy_possible_hand": encode_multi_hot(candidates - set(enemy_plays[-4:])),
        "enemy_plays": len(enemy_plays) / 40,
        "own_tower_hp": np.divide(own.tower_hp, own.tower_max_hp),
        "enemy_tower_hp": np.divide(enemy.tower_hp, enemy.tower_max_hp),
        "crowns": [own.crowns / 3, enemy.crowns / 3],
        "king_active": [own.king_active, enemy.king_active],
        "clock": [1 - state.tick / 3600, state.overtime, overtime_remaining],
        "elixir_rate": np.arange(1, 4) == state.elixir_rate,
        "enemy_last_card": encode_one_hot(enemy_plays[-1] if enemy_plays else -1),
        "enemy_hand_cards": encode_one_hot(*enemy.hand),
        "enemy_next_card": encode_one_hot(enemy.next_card),
        "enemy_deck": encode_multi_hot(enemy.deck),
    }


def generate_observations(env, play_random_steps, start_tick, deck):
    """Plays random steps and yields `(obs, state, previous_step_tick)` for every third step."""
    env.reset(seed=1, options={"setup": rg.MatchSetup(deck, start_tick=start_tick)})
    for obs, *_ in play_random_steps(env, 120):
        if env.battle_state.tick % 30 == 0:
            yield obs, env.battle_state, env.battle_state.tick - 10


def test_spatial_planes_match_battle_state(deck, play_random_steps):
    env = make_env(deck=deck, obs_builder=SpatialObsBuilder(card_identity=True))
    names = env.obs_builder.channel_names()
    for obs, state, since_tick in generate_observations(env, play_random_steps, 2400, deck):
        for team, agent in enumerate(AGENTS):
            for name, plane in compute_expected_planes(state, team, since_tick).items():
                assert np.abs(obs[agent]["spatial"][names.index(name)] - plane).max() < 1e-5, name
            expected_ids = np.zeros((2, 32, 18), np.uint8)
            for entity in sorted(get_visible_entities(state, team), key=lambda entity: -entity.uid):
                expected_ids[int(entity.team != team), *to_own_tile(team, entity.x, entity.y)] = (
                    entity.card_id + 2
                )
            assert np.array_equal(obs[agent]["card_ids"], expected_ids)


@pytest.mark.parametrize("start_tick", [1900, 4500])
def test_vector_fields_match_battle_state_and_play_history(deck, start_tick, play_random_steps):
    reveal = Reveal(enemy_hand=True, enemy_next_card=True, enemy_deck=True)
    builder = SpatialObsBuilder(reveal, card_identity=True)
    parser = rg.TileActionParser(ability_buttons=False)
    env = make_env(obs_builder=builder, action_parser=parser, decision_ms=1500)
    env.reset(seed=1, options={"setup": rg.MatchSetup(deck, start_tick=start_tick)})
    offsets = env.obs_builder.vector_offsets()
    played_cards, last_play_tick = [[], []], [start_tick] * 2
    for obs, *_ in play_random_steps(env, 35, noop_prob=0.1):
        state = env.battle_state
        for result in env.last_results:
            assert result.status == DeployStatus.OK
            played_cards[result.team].append(result.card_id)
            last_play_tick[result.team] = state.tick
        for team, agent in enumerate(AGENTS):
            expected = compute_expected_vector(state, team, played_cards, last_play_tick)
            assert set(offsets) - set(expected) == {"own_elixir_leaked"}
            for key, values in expected.items():
                actual = obs[agent]["vector"][offsets[key]]
                assert np.abs(actual - np.clip(values, 0, 1)).max() < 1e-6, key
    assert min(map(len, played_cards)) > 4


def test_own_elixir_leaked_accumulates_at_max_elixir():
    env = make_env(decision_ms=28_000)
    env.reset()
    leaked = env.step({})[0]["red"]["vector"][env.obs_builder.vector_offsets()["own_elixir_leaked"]]
    assert leaked == pytest.approx((6 + 28 / 2.8 - 10) / 20, abs=0.003)


def test_entity_list_rows_match_units_and_spells(deck, play_random_steps):
    env = make_env(deck=deck, obs_builder=rg.EntityListObsBuilder())
    motion_indices = {SpellMotion.FLIGHT: 0, SpellMotion.FUSE: 0, SpellMotion.AIRBORNE: 1}
    motion_indices[SpellMotion.ROLLING] = 2

    def normalize_position(x, y):
        return np.divide(to_own_position(RED, x, y), (ARENA.width, ARENA.height))

    def assert_rows_match(actual, rows):
        expected = np.zeros_like(actual)
        expected[: len(rows)] = np.clip(rows, 0, 1).reshape(len(rows), actual.shape[1])
        # Reduce each row to one number by a random projection, so that the sorted numbers compare
        # two tables regardless of row order.
        weights = np.random.default_rng(0).random(actual.shape[1])
        assert np.allclose(np.sort(actual @ weights), np.sort(expected @ weights), atol=1e-5)
        assert actual[: len(rows), 0].all()

    for obs, state, since_tick in generate_observations(env, play_random_steps, 2400, deck):
        units = [
            [1, entity.team == RED, entity.team == BLUE, *np.eye(4)[entity.kind],
             *normalize_position(entity.x, entity.y), entity.hp / entity.max_hp, entity.hp / 1000,
             entity.radius / TILE, entity.flying, entity.deploy_ticks > 0,
             entity.deploy_ticks / 100, was_stunned(entity, since_tick), entity.stun_ticks / 100,
             entity.knockback_ticks > 0, *encode_one_hot(entity.card_id)]
            for entity in get_visible_entities(state, RED)
        ]  # fmt: skip
        spells = [
            [1, spell.team == RED, spell.team == BLUE,
             *np.eye(4)[motion_indices.get(spell.motion, 3)], *normalize_position(spell.x, spell.y),
             *normalize_position(spell.aim_x, spell.aim_y) * (spell.team == RED),
             spell.delay_ticks / 100, spell.length and spell.travelled / spell.length,
             spell.hits / 16, *encode_multi_hot([spell.card_id])]
            for spell in state.spells
        ]  # fmt: skip
        assert_rows_match(obs["red"]["entities"], units)
        assert_rows_match(obs["red"]["spells"], spells)


def test_entity_set_has_one_row_and_token_per_unit_and_spell(deck, play_random_steps):
    env = make_env(deck=deck, obs_builder=rg.EntitySetObsBuilder())
    keys = ["enemy", "x", "y", "token", "hp", "flying", "shield", "spell"]
    columns = [env.obs_builder.channel_names().index(key) for key in keys]
    tower_tokens = {EntityKind.KING_TOWER: 1, EntityKind.PRINCESS_TOWER: 2}

    def make_row(record, token, *other_columns):
        x, y = to_own_position(RED, record.x, record.y)
        return [record.team == BLUE, 100 * x // TILE, 100 * y // TILE, token, *other_columns]

    for obs, state, _ in generate_observations(env, play_random_steps, 2400, deck):
        rows = [make_row(spell, spell.card_id + 3, 0, 0, 0, 1) for spell in state.spells]
        rows += [
            make_row(
                entity,
                tower_tokens.get(entity.kind, entity.card_id + 3),
                min(entity.hp, 8000),
                entity.flying,
                entity.shield > 0,
                0,
            )
            for entity in get_visible_entities(state, RED)
        ]
        red_obs, own = obs["red"], state.players[RED]
        assert red_obs["entity_count"] == len(rows)
        assert sorted(red_obs["entities"][: len(rows), columns].tolist()) == sorted(rows)
        assert not red_obs["entities"][len(rows) :].any()
        expected_card_tokens = [card + 3 if card >= 0 else 0 for card in (*own.hand, own.next_card)]
        assert red_obs["cards"][:5].tolist() == expected_card_tokens
        assert set(red_obs["cards"][8:16].tolist()) <= {0, *np.add(state.players[BLUE].deck, 3)}


def test_entity_set_pack_drops_padding_rows(sample_legal_actions):
    vec_env = rg.ClashSelfPlayVecEnv(3, rg.EnvFactory(obs_builder=rg.EntitySetObsBuilder))
    vec_env.reset(seed=0)
    rng = np.random.default_rng(0)
    for _ in range(30):
        obs, *_ = vec_env.step(sample_legal_actions(vec_env, rng))
    used_rows = [
        rows[:count] for rows, (count,) in zip(obs["entities"], obs["entity_count"], strict=True)
    ]
    assert np.array_equal(rg.EntitySetObsBuilder.pack(obs), np.concatenate(used_rows))


@pytest.mark.parametrize("team", [BLUE, RED])
def test_terrain_planes_match_arena_and_enemy_deploy_zone(team, state_factory, build_observation):
    builder = SpatialObsBuilder()
    destroyed_tower = {AGENTS[team]: {"tower_hp": [4824, 0, 3052]}}
    planes = build_observation(builder, state_factory.make_state(**destroyed_tower), team)[
        "spatial"
    ]
    water, no_deploy, zone = planes[12:15]
    assert [name for name, is_static in builder.spatial_layout() if is_static] == [
        "water",
        "no_deploy",
    ]
    assert np.flatnonzero(water.any(axis=1)).tolist() == [15, 16]
    assert water[15, [0, 3, 9, 14]].tolist() == [1, 0, 1, 0]
    assert no_deploy[0, [0, 9]].tolist() == [1, 0]
    assert zone[20].all()
    assert zone[12, [3, 14]].tolist() == [1, 0]
    assert not zone[:8].any()


def test_default_layout_has_20_planes_and_22_fields():
    builder = make_env().obs_builder
    assert builder.channel_names() == [name for name, _ in spatial_channels()]
    assert builder.vector_layout() == vector_layout(len(CARDS))
    assert (len(builder.channel_names()), len(builder.vector_layout())) == (20, 22)
    assert vector_offsets(16)["elixir_rate"].stop == 12 * 16 + 43


def test_optional_and_revealed_inputs_follow_the_default_inputs(play_random_steps):
    options = {"card_identity": True, "unit_status": True, "spell_aim_after_ticks": 5}
    envs = make_env(), make_env(obs_builder=SpatialObsBuilder(ALL_REVEALED, **options))
    for env in envs:
        env.reset(seed=0)
    for (default_obs, *_), (extended_obs, *_) in zip(
        *(play_random_steps(env, 60) for env in envs), strict=True
    ):
        for key, values in default_obs["red"].items():
            assert np.array_equal(extended_obs["red"][key][: len(values)], values)
    hidden_keys = [
        key for key, _, _, is_observable in envs[1].obs_builder.vector_layout() if not is_observable
    ]
    assert hidden_keys == ["enemy_hand_cards", "enemy_next_card", "enemy_deck"]


@pytest.mark.parametrize(("team", "side"), [(BLUE, "own"), (RED, "enemy")])
def test_unit_status_planes_are_set_at_the_unit_tile(team, side, state_factory, build_observation):
    tower = state_factory.initial_state.entities[0]
    cannon = state_factory.make_unit(1 - team, 1, 1, kind=EntityKind.BUILDING)
    fields_by_plane = {
        "shield": {"shield": 200},
        "raged": {"status_flags": STATUS_RAGED},
        "slowed": {"status_flags": STATUS_SLOWED},
        "on_tower": {"target_uid": tower.uid},
        "on_building": {"target_uid": cannon.uid},
        "underground": {"status_flags": STATUS_UNDERGROUND},
        "hidden": {"status_flags": STATUS_HIDDEN},
        "invisible": {"status_flags": STATUS_INVISIBLE},
    }
    units = [
        state_factory.make_unit(team, x, 12, **fields)
        for x, fields in enumerate(fields_by_plane.values())
    ]
    builder = SpatialObsBuilder({"enemy_invisible": True}, unit_status=True)
    planes = build_observation(builder, state_factory.make_state(cannon, *units))["spatial"]
    planes = dict(zip(builder.channel_names(), planes, strict=True))
    for x, name in enumerate(fields_by_plane):
        assert np.argwhere(planes[f"{side}_{name}"]).tolist() == [[12, x]], name
    assert planes[f"{side}_hp_frac"][12, 0] == 0.5


@pytest.mark.parametrize(
    ("fields", "is_aim_visible"),
    [
        ({"ticks_flown": 5}, False),
        ({"ticks_flown": 6}, True),
        ({"motion": SpellMotion.ROLLING}, True),
    ],
)
def test_enemy_spell_aim_is_visible_after_spell_aim_after_ticks(
    fields, is_aim_visible, state_factory, build_observation
):
    builder = SpatialObsBuilder(Reveal(enemy_spell_aim=True), spell_aim_after_ticks=6)
    state = state_factory.make_state(
        spells=[state_factory.make_spell(RED, (9, 20), (3, 6), **fields)]
    )
    observed, revealed = build_observation(builder, state)["spatial"][20:]
    assert builder.channel_names()[20:] == ["enemy_spell_aim_seen", "enemy_spell_aim"]
    assert observed.sum() == observed[6, 3] == is_aim_visible
    assert revealed.sum() == revealed[6, 3] == 1
    spell_ids = build_observation(
        SpatialObsBuilder(spell_identity=True, spell_aim_after_ticks=6), state
    )["spell_ids"]
    assert np.argwhere(spell_ids).tolist() == [[1, 20, 9], [3, 6, 3]][: 1 + is_aim_visible]


@pytest.mark.parametrize("copy", [True, False])
def test_identity_planes_are_consistent_with_count_planes(copy, sample_legal_actions):
    options = {"card_identity": True, "unit_identity": True, "spell_identity": True}
    deck = "Ghost, Witch, Fireball, Log, Poison, Skeletons, Tombstone, Arrows"
    vec_env = rg.ClashSelfPlayVecEnv(
        2, lambda: make_env(deck=deck, obs_builder=SpatialObsBuilder(**options)), copy=copy
    )
    vec_env.reset(seed=0)
    rng, unit_names, spell_names = np.random.default_rng(0), set(), set()
    for _ in range(150):
        obs, *_ = vec_env.step(sample_legal_actions(vec_env, rng))
        assert np.array_equal(obs["unit_ids"] > 0, obs["card_ids"] > 0)
        assert np.array_equal(obs["spell_ids"][:, :3] > 0, obs["spatial"][:, 15:18] > 0)
        assert not obs["spell_ids"][:, 3].any()
        witches = obs["unit_ids"][obs["card_ids"] == rg.read_deck(deck).cards[1] + 2]
        unit_names |= {ENGINE.unit_types()[value - 1] for value in witches}
        spell_names |= {CARDS[value - 1].name for value in obs["spell_ids"][obs["spell_ids"] > 0]}
    assert unit_names == {"Witch", "Skeleton"}
    assert spell_names == {"Fireball", "Log", "Poison", "Arrows"}


@pytest.mark.parametrize(("team", "side"), [(BLUE, "own"), (RED, "enemy")])
def test_unit_action_planes_are_set_at_the_unit_tile(team, side, state_factory, build_observation):
    fields_by_plane = {
        "charged": {"status_flags": STATUS_CHARGED},
        "windup": {"status_flags": STATUS_WINDUP},
        "ability_active": {"status_flags": STATUS_ABILITY_ACTIVE},
        "clone": {"status_flags": STATUS_CLONE},
        "ability_ticks": {"ability_ticks": 50},
    }
    units = [
        state_factory.make_unit(team, x, 12, **fields)
        for x, fields in enumerate(fields_by_plane.values())
    ]
    invisible_enemy = state_factory.make_unit(
        RED, 9, 9, status_flags=STATUS_INVISIBLE | STATUS_CLONE
    )
    builder = SpatialObsBuilder(unit_actions=True)
    planes = build_observation(builder, state_factory.make_state(*units, invisible_enemy))[
        "unit_actions"
    ]
    names = [plane.key for plane in builder.layout("unit_actions")]
    nonzero_cells = [
        (names[plane], y, x, planes[plane, y, x]) for plane, y, x in np.argwhere(planes)
    ]
    assert nonzero_cells == [
        (f"{side}_{name}", 12, x, 0.5 if name == "ability_ticks" else 1)
        for x, name in enumerate(fields_by_plane)
    ]


def test_stun_that_ends_within_a_step_appears_in_one_observation():
    cards = ["Zap", *(card for card in rg.STARTER_DECK if card != "Zap")]
    giant = rg.SpawnSpec(RED, "Giant", *tile(3, 21))
    env = make_env(decision_ms=1500)
    env.reset(options={"setup": rg.MatchSetup(cards, 0, start_tick=100, spawns=[giant])})
    plane = env.obs_builder.channel_names().index("enemy_stunned")
    obs = env.step({"blue": env.action_parser.encode(0, 3, 20)})[0]
    assert not any(entity.stun_ticks for entity in env.battle_state.entities)
    assert obs["blue"]["spatial"][plane].sum() == 1
    assert env.step({})[0]["blue"]["spatial"][plane].sum() == 0


def test_spatial_counts_are_clipped_at_64(state_factory, build_observation):
    units = [state_factory.make_unit(BLUE, 5, 5, hp=1000) for _ in range(70)]
    planes = build_observation(SpatialObsBuilder(), state_factory.make_state(*units))["spatial"]
    assert planes[[0, 4], 5, 5].tolist() == [64, 64]


@pytest.mark.parametrize("builder_class", [rg.EntityListObsBuilder, rg.EntitySetObsBuilder])
def test_info_counts_entities_dropped_above_capacity(builder_class):
    assert "entities_dropped" not in make_env(obs_builder=builder_class(6)).reset()[1]["blue"]
    assert make_env(obs_builder=builder_class(4)).reset()[1]["blue"]["entities_dropped"] == 2
    vec_env = rg.ClashSelfPlayVecEnv(2, lambda: make_env(obs_builder=builder_class(5)))
    assert vec_env.reset()[1]["entities_dropped"].tolist() == [1] * 4


def test_card_names_must_match_the_engine_catalogue():
    config = make_env(obs_builder=SpatialObsBuilder(card_identity=True)).obs_builder.config()
    names = config["card_names"]
    assert make_env(obs_builder=SpatialObsBuilder(**config)).obs_builder.config() == config
    make_env(obs_builder=SpatialObsBuilder(card_names=[name.lower() for name in names]))
    for mismatched_names in (names[:-1], names[::-1], [*names, "Knight"]):
        with pytest.raises(ValueError, match="card_names has"):
            make_env(obs_builder=SpatialObsBuilder(card_names=mismatched_names))


def test_standalone_builder_matches_env_observations(make_builder, play_random_steps, arrays_equal):
    env, builder = make_env(deck="random", obs_builder=make_builder()), make_builder()
    env.reset(seed=4)
    builder.bind(env.engine, env.action_parser)
    builder.reset(env.engine.state())
    for obs, *_ in play_random_steps(env, 80):
        state = dataclasses.replace(env.engine.state())
        for team, agent in enumerate(AGENTS):
            assert arrays_equal(builder.build(state, team, obs[agent]["action_mask"]), obs[agent])
    assert builder.counts_are_exact(BLUE)


def test_measure_variability_counts_cells_that_change(state_factory):
    builder, mask = make_env().obs_builder, np.ones(2305, np.int8)
    states = [state_factory.make_state(state_factory.make_unit(BLUE, x, 10)) for x in (2, 3, 4)]
    variability = rg.measure_variability(builder, states, [mask] * 3)
    assert (variability.cells, variability.moving_cells) == (20 * 32 * 18 + 12 * len(CARDS) + 43, 6)
    assert variability.max_cosine > 0.99
    assert variability.max_cosine_moving == 0
    with pytest.raises(ValueError, match="two or more states"):
        rg.measure_variability(builder, states[:1], [mask])
