"""Tests training with evolutions, heroes, champion abilities and tower troops."""

from pathlib import Path

import numpy as np
import pytest

import royalegym as rg
from royalegym.protocol import HAND_SIZE
from royalelearn import Learner
from royalelearn.cli import main
from royalelearn.envs.factory import get_trained_deck
from royalelearn.policy.decision_scheduler import FIRST_ABILITY

CHAMPION_DECK = ["Archer Queen", *rg.STARTER_DECK[1:]]


class AbilityActivationReward(rg.BatchReward):
    def __init__(self, activation_reward):
        self.activation_reward = activation_reward

    def rewards(self, prev, now):
        activations = now.plays[now.plays["hand_slot"] >= HAND_SIZE]
        rewards = np.zeros((len(now), 2))
        rewards[activations["game"], activations["team"]] = self.activation_reward
        return rewards


@pytest.mark.parametrize(
    ("activation_reward", "min_rate", "max_rate"), [(1, 0.5, 1), (-1, 0, 0.05)]
)
def test_policy_learns_to_activate_only_a_rewarded_ability(
    make_learner, make_env_factory, collect_rollout, activation_reward, min_rate, max_rate
):
    build_env = make_env_factory(
        deck=CHAMPION_DECK, reward=AbilityActivationReward(activation_reward)
    )
    learner = make_learner(
        build_env, n_envs=64, rows_per_update=1024, gae_gamma=0.5, policy_lr=0.003, opponent="self"
    )
    learner.learn(80_000)
    observations, actions, *_ = collect_rollout(learner, 4000)
    activation_rate = (actions.action_type == FIRST_ABILITY)[observations.activatable[:, 0]].mean()
    assert min_rate <= activation_rate <= max_rate


@pytest.mark.parametrize(
    "components",
    [
        {"obs_builder": rg.EntitySetObsBuilder(), "action_parser": rg.HalfTileActionParser()},
        {"obs_builder": rg.EntityListObsBuilder(heroes=True)},
        {},
    ],
    ids=["half-tiles", "entity-list", "spatial"],
)
def test_every_encoder_activates_only_available_abilities(
    make_learner, collect_rollout, components
):
    learner = make_learner(
        lambda: rg.make_env(deck=CHAMPION_DECK, **components), n_envs=8, doctor=True
    )
    observations, actions, *_ = collect_rollout(learner, 500)
    activations = np.flatnonzero(actions.action_type >= FIRST_ABILITY)
    assert len(activations)
    assert observations.activatable[
        activations, actions.action_type[activations] - FIRST_ABILITY
    ].all()
    log_probs = learner.policy.evaluate_actions(observations, actions).log_prob.detach().numpy()
    np.testing.assert_allclose(log_probs, actions.log_prob, atol=1e-4)


@pytest.mark.parametrize(
    ("state_mutator", "deck"),
    [
        (
            rg.MidGameStateMutator((100, 200), (0, 9000), (4824, 3052), decks=CHAMPION_DECK),
            CHAMPION_DECK,
        ),
        (
            rg.DefaultStateMutator([CHAMPION_DECK, CHAMPION_DECK], tower_troops="chef"),
            [*CHAMPION_DECK, "Chef"],
        ),
        (
            rg.DefaultStateMutator(CHAMPION_DECK, tower_troops=["chef", None]),
            [*CHAMPION_DECK, "Chef"],
        ),
    ],
)
def test_trained_deck_is_read_from_the_env_config(state_mutator, deck):
    trained_deck = get_trained_deck(rg.make_env(state_mutator=state_mutator).config())
    assert trained_deck == rg.read_deck(deck).names()


@pytest.mark.usefixtures("fast_train_command")
def test_config_accepts_forms_and_tower_troop_and_report_counts_activations(
    write_config, read_jsonl
):
    deck = "Evo Knight, Hero Musketeer, Archer Queen, Giant, Minions, Zap, Log, Cannon, Royal Chef"
    config = write_config(f"[env]\ndeck = '{deck}'")
    main(["train", "--config", config, "--steps", "6000", "--out", "run"])
    bot, updates = Learner.load_policy("run"), read_jsonl(Path("run/metrics.jsonl"))
    assert bot.deck == rg.read_deck(deck).names()
    assert {"own_hand_evolved", "own_hand_hero", "own_button_ready", "own_tower_troop"} <= set(
        bot.metadata.policy_spec.fields
    )
    steps = np.diff([0, *(update["steps"] for update in updates)])
    activation_count = round(steps @ [update["presses_per_minute"] for update in updates] / 120)
    assert activation_count > 0
    card_fractions = [value for key, value in updates[-1].items() if "card/" in key]
    assert sum(card_fractions) == pytest.approx(1, abs=1e-3)
    main(["report", "run"])
    page = Path("run/report.html").read_text("utf-8")
    assert f" {activation_count} ability activations" in page
    assert "Mean results with the training deck" in page
