"""Runs that initialize their weights from another policy with `start_from`."""

import re
import shutil
from functools import partial
from pathlib import Path

import pytest
import torch

import royalegym as rg
from royalelearn import Learner
from royalelearn.cli import main
from royalelearn.cli.config_file import Config
from royalelearn.storage import policy_lookup


@pytest.fixture
def source_learner(make_learner):
    learner = make_learner(save_dir="source", trunk_width=24, seed=5)
    learner.learn(1)
    return learner


def test_start_from_copies_sizes_and_weights_from_a_run_or_a_file(
    source_learner, make_learner, flatten_weights
):
    shutil.copy("source/bot.safetensors", "best.safetensors")
    for start_from, name in (("source", "source"), (Path("best.safetensors"), "best")):
        learner = make_learner(start_from=start_from)
        assert torch.equal(flatten_weights(learner), flatten_weights(source_learner))
        assert (learner.steps, learner.save_dir.name) == (0, f"starter-from-{name}-seed0")


@pytest.mark.usefixtures("fast_train_command")
def test_fine_tuning_accepts_a_champion_deck_and_resumes(source_learner, write_config, capsys):
    deck = ", ".join(["Archer Queen", *rg.STARTER_DECK[1:]])
    command = ["train", "--config", write_config(), "--from", "source", "--deck", deck, "--steps"]
    for steps in ("1", "3000"):
        main([*command, steps])
    assert capsys.readouterr().out.count("Continuing from step") == 1
    (run_directory,) = Path("runs").iterdir()
    assert Learner.load_policy(run_directory).metadata.started_from == "source"


def test_start_from_supplies_its_obs_builder_and_rejects_another(make_learner, make_env_factory):
    make_learner(rg.make_env, save_dir="spatial", n_envs=1)
    learner = make_learner(start_from="spatial", n_envs=1)
    assert isinstance(learner.env.envs[0].obs_builder, rg.SpatialObsBuilder)
    with pytest.raises(ValueError, match=r"cannot start from spatial.*observation key"):
        make_learner(make_env_factory(), start_from="spatial", n_envs=1)


@pytest.mark.parametrize("source_env_factory", [None, rg.make_env])
def test_incompatible_start_from_error_names_compatible_components(
    source_env_factory, make_learner
):
    def start_fine_tuning(**components):
        build_env = partial(rg.make_env, heroes=["Knight"], **components)
        return make_learner(build_env, start_from="first", n_envs=1)

    make_learner(source_env_factory, save_dir="first", n_envs=1)
    with pytest.raises(ValueError, match="cannot start from first") as error_info:
        start_fine_tuning()
    suggestions = re.findall(r"(obs_builder|action_parser)=(\w+\(.*?\))", str(error_info.value))
    components = {parameter: eval(expression, vars(rg)) for parameter, expression in suggestions}
    assert start_fine_tuning(**components).steps == 0


def test_start_from_is_rejected_for_a_run_with_another_origin(source_learner, make_learner):
    make_learner(save_dir="other", trunk_width=24)
    with pytest.raises(FileExistsError, match="did not start from source"):
        make_learner(save_dir="other", start_from="source")


def test_name_pretrained_resolves_to_the_bundled_policy(source_learner):
    shutil.copytree("source", "runs/pretrained")
    assert policy_lookup.find_policy_path(" Pretrained") == policy_lookup.PRETRAINED_DIRECTORY
    assert policy_lookup.find_policy_path("runs/pretrained") == Path("runs/pretrained")


def test_pretrained_recipe_produces_a_policy_under_three_megabytes(make_learner):
    recipe = Config.load(policy_lookup.PRETRAINED_DIRECTORY / "recipe.toml")
    sizes = {name: getattr(recipe.learner, name) for name in ("entity_width", "trunk_width")}
    learner = make_learner(recipe.make_env_factory(), optimiser=recipe.learner.optimiser, **sizes)
    learner.learn(1)
    assert learner.save().stat().st_size < 3e6
    assert set(rg.state_mutator.named_decks()) < set(learner.env.envs[0].state_mutator.pool)


def test_fine_tuning_lowers_the_learning_rate_unless_policy_lr_is_set(
    source_learner, make_learner, flatten_weights
):
    def measure_weight_change(run_directory, **settings):
        learner = make_learner(start_from="source", save_dir=run_directory, **settings)
        learner.learn(1)
        return (flatten_weights(learner) - flatten_weights(source_learner)).norm()

    default_change = measure_weight_change("default_rate")
    assert default_change < measure_weight_change("explicit_rate", policy_lr=0.002) / 2
