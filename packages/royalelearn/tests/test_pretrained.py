"""The pretrained policy that is bundled with the package."""

import pytest
import torch

import royalegym as rg
from royalegym.plugins import find_opponent
from royalelearn.cli import main
from royalelearn.cli.config_file import Config
from royalelearn.storage import policy_lookup, run_directory


def test_pretrained_policy_is_small_and_matches_its_recipe():
    assert (policy_lookup.PRETRAINED_DIRECTORY / run_directory.POLICY_FILE).stat().st_size < 3e6
    recipe = Config.load(policy_lookup.PRETRAINED_DIRECTORY / "recipe.toml")
    metadata = find_opponent("pretrained").metadata
    assert (
        metadata.env["state_mutator"]["params"]["pool"]
        == (recipe.env.state_mutator["params"]["pool"])
    )
    assert metadata.settings == recipe.learner


@pytest.mark.parametrize(("deck", "opponent"), [("hog-cycle", "patient"), ("random-forms", "push")])
def test_pretrained_policy_beats_scripted_opponents(deck, opponent):
    result = rg.evaluate("pretrained", opponent, lambda: rg.make_env(deck=deck), games=40)
    assert result.score_rate >= 0.8


def test_pretrained_policy_plays_with_another_action_parser():
    env = rg.make_env(action_parser=rg.HalfTileActionParser())
    assert rg.play_battle(env, "noop", "Pretrained").winner == rg.Winner.RED


def test_eval_uses_the_pretrained_policy_training_decks(capsys):
    main(["eval", "pretrained", "--against", "noop", "--games", "4"])
    assert capsys.readouterr().out.startswith("pretrained against noop: score 1.000")


def test_start_from_pretrained_copies_its_weights(make_learner, flatten_weights):
    learner = make_learner(start_from="pretrained")
    assert torch.equal(flatten_weights(learner), flatten_weights(find_opponent("pretrained")))
    assert learner.save_dir.name == "starter-from-pretrained-seed0"
