"""Rollout collection and PPO updates, in memory. `trainer.Trainer` is the entry point."""
