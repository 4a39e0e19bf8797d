"""Runs and policies behave the same when copied, resumed or loaded with other card data."""

import math
from pathlib import Path

import msgspec
import pytest

import royalegym as rg
from royalelearn import Learner
from royalelearn.cli import main

TINY_SETTINGS = {"n_envs": 2, "rows_per_update": 16}
CARD_TEMPLATE = """[card.{0}]
title = "{0}"
kind = "troop"
rarity = "rare"
elixir = 3
play = [{{ spawn = "Knight" }}]
"""


def save_with_env(learner, **components):
    bot = learner.bot()
    bot.metadata = msgspec.structs.replace(bot.metadata, env=bot.metadata.env | components)
    bot.save("stored")


def test_opponent_in_two_envs_shares_policy_but_not_agent_state(make_learner):
    learner = make_learner(**TINY_SETTINGS)
    bot = learner.bot()
    envs = [rg.ClashGymEnv(opponent=bot) for _ in range(2)]
    for env in envs:
        env.reset(seed=0)
    first, second = (env.opponent for env in envs)
    assert first.policy is second.policy is learner.policy
    assert first._scheduler is not second._scheduler
    assert first.obs_builder is not second.obs_builder


@pytest.mark.parametrize(("stored", "expected"), [("false", True), ("", False), (None, False)])
def test_stored_mirror_keeps_its_truth_value(make_learner, capsys, stored, expected):
    params = {"decks": ["golem", "hog-cycle"], "mirror": stored}
    mutator = {"class": "royalegym.DefaultStateMutator", "params": params}
    save_with_env(make_learner(**TINY_SETTINGS), state_mutator=mutator)
    assert Learner.load_env("stored").state_mutator.mirror is expected
    main(["eval", "stored", "--games", "2"])
    assert "over 2 games" in capsys.readouterr().out


def test_stored_non_finite_reward_loads_with_warning(make_learner):
    term = {"class": "royalegym.WinLossReward", "params": {"draw": math.nan}, "weight": math.nan}
    reward = {"class": "royalegym.CombinedReward", "params": {"terms": [term]}}
    save_with_env(
        make_learner(**TINY_SETTINGS), reward_fn=msgspec.json.decode(msgspec.json.encode(reward))
    )
    with pytest.warns(UserWarning, match=r"terms\[0\]\.(params\.draw|weight) is not finite"):
        (loaded,) = Learner.load_env("stored").reward_fn.config()["terms"]
    assert (loaded["params"], loaded["weight"]) == ({"draw": 0.0}, 0.0)


def test_two_deck_run_resumes_exactly(make_learner, make_env_factory, flatten_weights):
    build_env = make_env_factory(
        deck=["hog-cycle", "golem"], truncation_cond=rg.StepLimitCondition(25)
    )
    uninterrupted = make_learner(build_env, opponent="push", **TINY_SETTINGS)
    uninterrupted.learn(200)
    resumed = make_learner(build_env, opponent="push", save_dir="copy", **TINY_SETTINGS)

    def interrupt_training(metrics):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        resumed.learn(200, on_update=interrupt_training)
    resumed = make_learner(build_env, opponent="push", save_dir="copy", **TINY_SETTINGS)
    assert 0 < resumed.steps < 200
    resumed.learn(200)
    assert flatten_weights(resumed).equal(flatten_weights(uninterrupted))


def test_two_deck_run_resumes_in_its_release_1_directory(make_learner, make_env_factory):
    build_env, directory = (
        make_env_factory(deck=["hog-cycle", "golem"]),
        Path("runs/custom-07b68f-seed0"),
    )
    make_learner(build_env, save_dir=directory, **TINY_SETTINGS).learn(1)
    resumed = make_learner(build_env, resume=True, **TINY_SETTINGS)
    assert resumed.save_dir == directory
    assert resumed.steps > 0


def test_changed_custom_card_id_is_rejected_by_name(make_learner, make_env_factory):
    Path("rules").mkdir()
    Path("rules/squire.toml").write_text(CARD_TEMPLATE.format("Squire"))

    def build_env():
        return make_env_factory(engine=rg.RustEngine("rules"))()

    learner = make_learner(build_env, save_dir="run", **TINY_SETTINGS)
    trained_id = learner.bot().metadata.card_names.index("Squire")
    Path("rules/page.toml").write_text(CARD_TEMPLATE.format("Page"))
    expected = f"'Squire' had id {trained_id} in training, but has id {trained_id + 1}"
    with pytest.raises(SystemExit, match=expected):
        main(["eval", "run", "--games", "2"])
    for options in ({"save_dir": "run"}, {"start_from": "run"}):
        with pytest.raises(ValueError, match=expected):
            make_learner(build_env, **options, **TINY_SETTINGS)
    Path("rules/squire.toml").write_text(CARD_TEMPLATE.format("Squire") + "id = 123\n")
    assert rg.evaluate(learner.bot(), "noop", build_env, games=2).games == 2
