"""Gymnasium and PettingZoo environments for Clash Royale."""

from royalegym import _requirements  # noqa: F401
from royalegym.action import (
    ActionParser,
    BatchActionParser,
    GridActionParser,
    HalfTileActionParser,
    PlacementOracle,
    TileActionParser,
)
from royalegym.decks.traits import DeckTraits
from royalegym.done_condition import (
    AllCondition,
    AnyCondition,
    BatchDoneCondition,
    DoneCondition,
    FirstCrownCondition,
    GameOverCondition,
    StepLimitCondition,
    TerminationCondition,
    TickLimitCondition,
    TruncationCondition,
)
from royalegym.drills import DRILLS, Drill, DrillResult, DrillStateMutator, run_drills
from royalegym.env import (
    GYM_ENV_ID,
    GYM_ENV_IDS,
    GYM_MOCK_ENV_ID,
    GYM_RUST_ENV_ID,
    ClashGymEnv,
    ClashParallelEnv,
    ClashSelfPlayVecEnv,
    EnvFactory,
    make_env,
    make_gym_vec_env,
)
from royalegym.env.opponent_interface import BatchOpponent, CallableOpponent, Opponent, Turn
from royalegym.env.opponent_runner import Seating
from royalegym.env.search import Search
from royalegym.evaluation import Battle, MatchResult, SeatResult, evaluate, play_battle
from royalegym.mock_engine import MockEngine
from royalegym.obs import (
    BatchObsBuilder,
    EntityListObsBuilder,
    EntitySetObsBuilder,
    MatchClock,
    MatchMemory,
    ObsBuilder,
    Reveal,
    SpatialObsBuilder,
    Variability,
    fair_fields,
    fair_view,
    measure_variability,
)
from royalegym.opponents.lookahead import LookaheadOpponent
from royalegym.opponents.scripted import (
    DefendOpponent,
    FirstAffordableOpponent,
    NoopOpponent,
    PatientOpponent,
    PushOpponent,
    RandomLegalOpponent,
    ladder,
    named_bots,
)
from royalegym.protocol import (
    BLUE,
    RED,
    BattleState,
    Engine,
    EntityKind,
    Form,
    Frames,
    MatchSetup,
    ShuffleMode,
    SpawnSpec,
    TowerSlot,
    Winner,
    tile,
    to_own,
)
from royalegym.replay import ReplayRecorder, load_trace, save_trace, verify_trace
from royalegym.reward import (
    BatchReward,
    CombinedReward,
    CrownPotential,
    CrownReward,
    ElixirLeakPenalty,
    ElixirTradeReward,
    IllegalActionPenalty,
    PlacementDepthReward,
    PotentialReward,
    RewardFunction,
    TowerHPPotential,
    TowerHPReward,
    WinLossReward,
    default_reward,
)
from royalegym.rust_engine import CORE_IMPORT_ERROR, RustEngine, core_available
from royalegym.selfplay import OpponentPool
from royalegym.state_mutator import (
    STARTER_DECK,
    DeckCurriculumStateMutator,
    DefaultStateMutator,
    MidGameStateMutator,
    ScriptedBoardStateMutator,
    Snapshot,
    SnapshotStateMutator,
    StateMutator,
    WeightedStateMutator,
    deck_ids,
    load_snapshots,
    random_deck,
    random_loadout,
    read_deck,
    save_snapshots,
)

__version__ = "1.0.0"

__all__ = [
    "BLUE", "CORE_IMPORT_ERROR", "DRILLS", "GYM_ENV_ID", "GYM_ENV_IDS", "GYM_MOCK_ENV_ID",
    "GYM_RUST_ENV_ID", "RED", "STARTER_DECK", "ActionParser", "AllCondition", "AnyCondition",
    "BatchActionParser", "BatchDoneCondition", "BatchObsBuilder", "BatchOpponent", "BatchReward",
    "Battle", "BattleState", "CallableOpponent", "ClashGymEnv", "ClashParallelEnv",
    "ClashSelfPlayVecEnv", "CombinedReward", "CrownPotential", "CrownReward",
    "DeckCurriculumStateMutator", "DeckTraits", "DefaultStateMutator", "DefendOpponent",
    "DoneCondition", "Drill", "DrillResult", "DrillStateMutator", "ElixirLeakPenalty",
    "ElixirTradeReward", "Engine", "EntityKind", "EntityListObsBuilder", "EntitySetObsBuilder",
    "EnvFactory", "FirstAffordableOpponent", "FirstCrownCondition", "Form", "Frames",
    "GameOverCondition", "GridActionParser", "HalfTileActionParser", "IllegalActionPenalty",
    "LookaheadOpponent", "MatchClock", "MatchMemory", "MatchResult", "MatchSetup",
    "MidGameStateMutator", "MockEngine", "NoopOpponent", "ObsBuilder", "Opponent", "OpponentPool",
    "PatientOpponent", "PlacementDepthReward", "PlacementOracle", "PotentialReward", "PushOpponent",
    "RandomLegalOpponent", "ReplayRecorder", "Reveal", "RewardFunction", "RustEngine",
    "ScriptedBoardStateMutator", "Search", "SeatResult", "Seating", "ShuffleMode", "Snapshot",
    "SnapshotStateMutator", "SpatialObsBuilder", "SpawnSpec", "StateMutator", "StepLimitCondition",
    "TerminationCondition", "TickLimitCondition", "TileActionParser", "TowerHPPotential",
    "TowerHPReward", "TowerSlot", "TruncationCondition", "Turn", "Variability",
    "WeightedStateMutator", "WinLossReward", "Winner", "core_available", "deck_ids",
    "default_reward", "evaluate", "fair_fields", "fair_view", "ladder", "load_snapshots",
    "load_trace", "make_env", "make_gym_vec_env", "measure_variability", "named_bots",
    "play_battle", "random_deck", "random_loadout", "read_deck", "run_drills", "save_snapshots",
    "save_trace", "tile", "to_own", "verify_trace",
]  # fmt: skip
