"""Records a battle of a trained policy, and verifies that the trace replays identically."""

import sys

from royalegym import RustEngine, load_trace, make_env, play_battle, verify_trace

run_directory, trace_path = sys.argv[1:]
play_battle(make_env(), run_directory, "random", save_to=trace_path)
assert not verify_trace(load_trace(trace_path), RustEngine())
