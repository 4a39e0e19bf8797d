import re

import pytest

import royalegym as rg
from royalelearn.cli import commands, main
from royalelearn.envs.factory import get_deck_label, get_trained_decks


def get_card_ids(deck):
    return set(rg.read_deck(deck).cards)


def test_league_opponent_plays_second_deck_on_both_teams(make_learner, make_env_factory):
    build_env = make_env_factory(
        deck=["hog-cycle", "golem"], truncation_cond=rg.StepLimitCondition(15)
    )
    learner = make_learner(build_env, opponent="push", n_envs=3, rows_per_update=16)
    assert learner.save_dir.name == "hog-cycle-vs-golem-seed0"
    collector, learner_indices = learner.trainer.collectors[0], set()
    for _ in range(8):
        decks = collector.env.frames.players["deck"].reshape(-1, 8).tolist()
        for agent_index, is_learner in enumerate(collector.assignment.is_learner):
            assert set(decks[agent_index]) == get_card_ids("hog-cycle" if is_learner else "golem")
            if is_learner:
                learner_indices.add(agent_index)
        collector.collect_rollout(4, learner.trainer.league.get_opponent_distribution())
    assert learner_indices == set(range(6))


@pytest.mark.parametrize(
    ("decks", "expected"),
    [
        (["Golem", "golem"], "golem"),
        (["golem", "random"], "golem-vs-random"),
        (["Hog Cycle", "golem"], "hog-cycle-vs-golem"),
    ],
)
def test_run_directory_label_names_both_decks(decks, expected):
    assert get_deck_label(rg.make_env(deck=decks).config()) == expected


@pytest.mark.usefixtures("fast_train_command")
def test_command_line_assigns_decks_to_their_players(write_config, monkeypatch):
    decks = ["--deck", "hog-cycle", "--opponent-deck", "golem"]
    evaluated_decks = []

    def record_decks(first, second, build_env, **options):
        trained_decks = get_trained_decks(build_env().config())
        evaluated_decks.append([get_card_ids(deck) for deck in trained_decks])
        return rg.evaluate("noop", "noop", build_env, games=2)

    monkeypatch.setattr("royalelearn.learner.evaluate", record_decks)
    monkeypatch.setattr(commands, "evaluate", record_decks)
    main(["train", "--config", write_config(), "--steps", "1", "--no-viser", *decks])
    run_directory = "runs/hog-cycle-vs-golem-seed0"
    main(["eval", run_directory])
    main(["eval", "push", *decks])
    main(["eval", "push", "--against", run_directory])
    main(["eval", run_directory, "--opponent-deck", "giant"])
    hog, golem, giant = map(get_card_ids, ("hog-cycle", "golem", "giant"))
    assert evaluated_decks == [[hog, golem]] * 3 + [[golem, hog], [hog, giant]]


@pytest.mark.parametrize("has_troops", [True, False])
@pytest.mark.usefixtures("fast_train_command")
def test_scores_follow_unequal_decks(write_config, capsys, monkeypatch, has_troops):
    # `passive_deck` has no troop card, so it can hardly damage a tower.
    passive_deck = "Cannon,Tesla,InfernoTower,BombTower,ElixirCollector,Clone,Mirror,Rage"
    deck, opponent_deck = ("giant", passive_deck) if has_troops else (passive_deck, "giant")
    monkeypatch.setattr("royalelearn.Learner.evaluate.__defaults__", ("random", 12))
    options = ["--config", write_config(), "--steps", "1", "--no-viser", "--out", "run"]
    main(["train", *options, "--deck", deck, "--opponent-deck", opponent_deck])
    main(["eval", "run", "--games", "12"])
    scores = [float(score) for score in re.findall(r"score (\S+)", capsys.readouterr().out)]
    assert len(scores) == 2
    assert all(score > 0.7 if has_troops else score < 0.3 for score in scores), scores
