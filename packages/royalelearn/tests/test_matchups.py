from pathlib import Path
from xml.etree import ElementTree

import pytest

import royalegym as rg
from royalegym.plugins import find_opponent
from royalelearn.cli import main
from royalelearn.reports.matchups import play_matchups

SPELL_DECK = "Zap, Arrows, Fireball, Poison, Freeze, Rage, Tornado, Clone"


def test_spell_only_deck_loses_as_both_teams_and_pair_scores_sum_to_one():
    table = play_matchups(
        find_opponent("push"), [SPELL_DECK, "giant", "golem"], rg.make_env, 7, 0, "push"
    )
    spell_deck_name = table.decks[-1]
    assert spell_deck_name.startswith("zap-arrows")
    assert (
        table.results[spell_deck_name, None].games,
        table.results[spell_deck_name, None].wins,
    ) == (16, 0)
    assert table.results["giant", spell_deck_name].interval == pytest.approx((0.676, 1), abs=1e-3)
    pair_results = table.results["giant", "golem"], table.results["golem", "giant"]
    assert sum(result.score_rate for result in pair_results) == 1


def test_text_and_svg_show_the_same_table_for_decks_with_abilities(make_learner, capsys):
    run_directory = make_learner(save_dir="a&b", n_envs=1).save_dir
    hero_deck = ", ".join(["Hero Ice Golem", *rg.STARTER_DECK[1:]])
    main(
        [
            "matchups",
            str(run_directory),
            "--decks",
            "Hog Cycle",
            hero_deck,
            "random",
            "--games",
            "2",
        ]
    )
    title, *rows, footnote, svg_path = capsys.readouterr().out.splitlines()
    svg_texts = [
        element.text for element in ElementTree.parse(Path(svg_path)).iter() if element.text
    ]
    assert (svg_texts[0], svg_texts[-1]) == (title, footnote)
    assert rg.read_deck(footnote.partition(": ")[2]) == rg.read_deck(hero_deck)
    assert sorted(svg_texts[1:-1]) == sorted(word for word in " ".join(rows).split() if word != "-")
