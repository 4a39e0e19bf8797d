import pytest

from royalesim import BLUE, RED, Battle, MatchSetup, ShuffleMode, tile


@pytest.fixture
def battle():
    """Returns a battle past the deploy lockout; both hands are Knight, Archers, Giant, Minions."""
    return Battle(MatchSetup(shuffle=ShuffleMode.NONE, start_tick=100, elixir_milli=[10_000] * 2))


@pytest.fixture
def active_battle(battle):
    """Returns a battle that contains troops, a stunned unit, a projectile and a spell."""
    battle.play(BLUE, "Archers", *tile(3, 14))
    battle.play(RED, "Knight", *tile(3, 17))
    battle.step(ticks=30)
    battle.play(RED, "Fireball", *tile(14, 6))
    battle.play(BLUE, "Knight", *tile(14, 3))
    battle.step()
    while not battle.state().projectiles:
        battle.step()
    battle.play(BLUE, "Zap", *tile(3, 17))
    battle.step()
    return battle
