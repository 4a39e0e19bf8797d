"""Records a battle, verifies the trace, and exports it as a web page."""

from pathlib import Path

from royalegym import load_trace, make_env, play_battle, verify_trace
from royalegym.render import render_html

battle = play_battle(make_env(), "patient", "random", seed=0, save_to="battle.msgpack")
trace = load_trace(battle.path)
print(f"{len(trace.frames)} frames, crowns {trace.result.crowns}")
print("Differences after simulating the trace again:", verify_trace(trace) or "none")

Path("battle.html").write_text(render_html(trace), encoding="utf-8")
print(f"Open battle.html, or run: royaleviser {battle.path}")
