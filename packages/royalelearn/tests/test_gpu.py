"""Training on a GPU. Without CUDA, a fake GPU checks only the device placement of tensors."""

import subprocess
import sys
from unittest.mock import patch

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

import royalegym as rg
from royalelearn import Learner
from royalelearn.training.device import find_device

CPU, GPU = torch.device("cpu"), torch.device("cuda:0")


class FakeGpuTensor(torch.Tensor):
    """A tensor that computes on the CPU, but rejects operations with ordinary CPU tensors."""

    __torch_function__ = torch._C._disabled_torch_function_impl
    device = GPU

    def __new__(cls, cpu_tensor):
        with torch.inference_mode(False):
            layout = cpu_tensor.shape, cpu_tensor.stride(), cpu_tensor.storage_offset()
            tensor = cls._make_wrapper_subclass(cls, *layout, dtype=cpu_tensor.dtype)
        tensor.cpu_tensor = cpu_tensor
        return tensor

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        inputs = [
            tensor for tensor in tree_leaves((args, kwargs)) if isinstance(tensor, torch.Tensor)
        ]
        has_cpu_inputs = any(tensor.dim() and not isinstance(tensor, cls) for tensor in inputs)
        # Allow mixed CPU and GPU tensors in the backward pass, where autograd creates CPU zeros.
        is_forward = torch._C._current_graph_task_id() < 0
        if has_cpu_inputs and is_forward and op is not torch.ops.aten.copy_.default:
            raise RuntimeError(f"{op} received both GPU and CPU tensors.")
        inputs_by_id = {id(getattr(tensor, "cpu_tensor", tensor)): tensor for tensor in inputs}
        args, kwargs = tree_map_only(cls, lambda tensor: tensor.cpu_tensor, (args, kwargs or {}))
        result = op(*args, **kwargs)
        return tree_map_only(
            torch.Tensor, lambda tensor: inputs_by_id.get(id(tensor), cls(tensor)), result
        )

    def cpu(self):
        return self.cpu_tensor.detach().clone()

    def numpy(self, force=False):
        return self.cpu().numpy() if force else super().numpy()

    def tolist(self):
        return self.cpu().tolist()

    def untyped_storage(self):
        return self.cpu_tensor.untyped_storage()

    def __deepcopy__(self, memo):
        copy = self.detach().clone()
        return torch.nn.Parameter(copy) if self.requires_grad else copy


def install_fake_gpu():
    """Patches torch to report one CUDA device. The patches last until the process exits."""
    original_to, autocast = torch.Tensor.to, torch.autocast

    def move_tensor(tensor, *args, **kwargs):
        device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
        tensor = original_to(tensor, dtype or tensor.dtype)
        if device in (None, tensor.device):
            return tensor
        return tensor.cpu() if device == CPU else FakeGpuTensor(tensor.detach().clone())

    def wrap_tensor_factory(factory):
        return lambda *args, device=CPU, **kwargs: move_tensor(factory(*args, **kwargs), device)

    torch.Tensor.to, torch.Tensor.pin_memory = move_tensor, torch.Tensor.clone
    for name in ("zeros", "ones", "arange"):
        setattr(torch, name, wrap_tensor_factory(getattr(torch, name)))
    torch.autocast = lambda _, *args, **kwargs: autocast("cpu", *args, **kwargs)
    torch.__future__.set_overwrite_module_params_on_conversion(True)
    patch.object(torch.accelerator, "current_accelerator", return_value=None).start()
    return_values = {"is_available": True, "device_count": 1, "is_bf16_supported": True}
    for name in ("_lazy_init", "_exchange_device", "_maybe_exchange_device", *return_values):
        patch.object(torch.cuda, name, return_value=return_values.get(name)).start()


def train_and_get_device(builder, **overrides):
    build_env = rg.EnvFactory(
        obs_builder=builder,
        state_mutator=rg.DefaultStateMutator(["Archer Queen", *rg.STARTER_DECK[1:]]),
        truncation_cond=rg.StepLimitCondition(15),
    )
    small_settings = {"n_envs": 2, "rows_per_update": 8, "threads": 1, "doctor": False}
    league_settings = {"snapshot_every": 1, "snapshot_share": 0.9}
    learner = Learner(
        build_env, save_dir=type(builder).__name__, **small_settings | league_settings | overrides
    )
    learner.learn(learner.steps + 1)
    obs = build_env().reset(seed=0)[0]["blue"]
    assert obs["action_mask"][learner.bot()(obs)]
    assert learner.bot().explain(obs).plays.min() >= 0
    return learner.policy.gate.weight.device


def train_resume_and_play():
    for builder in (rg.EntityListObsBuilder(), rg.SpatialObsBuilder(card_identity=True)):
        assert train_and_get_device(builder) == GPU
    assert train_and_get_device(rg.EntitySetObsBuilder(), doctor=True) == GPU
    assert train_and_get_device(rg.EntitySetObsBuilder(), device="cuda") == GPU
    assert train_and_get_device(rg.EntitySetObsBuilder(), device="cpu") == CPU


def test_gpu_run_trains_resumes_plays_and_resumes_on_cpu():
    result = subprocess.run([sys.executable, __file__], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_auto_device_falls_back_to_cpu_if_gpu_fails():
    with (
        patch("torch.cuda.is_available", return_value=True),
        patch("torch.ones", side_effect=RuntimeError("no kernel image")),
        pytest.warns(UserWarning, match="The CPU is used.*no kernel image"),
    ):
        assert find_device("auto") == CPU


if __name__ == "__main__":
    if not torch.cuda.is_available():
        install_fake_gpu()
    train_resume_and_play()
