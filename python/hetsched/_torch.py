# SPDX-License-Identifier: MIT
"""What PyTorch keeps outside its state_dict()s, and what Module.to() leaves behind."""

import sys
from typing import Any

from ._values import walk


class TorchObjects:
    """Those that a state has now, also inside its own objects, by path. None, without PyTorch."""

    def __init__(self, state: object) -> None:
        self.torch: Any = sys.modules.get("torch")
        self.modules: dict[str, Any] = {}
        self.optimizers: dict[str, Any] = {}
        self.scalers: list[Any] = []
        self.leaves: dict[str, Any] = {}  # the tensors that can have gradients
        if self.torch:
            self._find(state)

    def _find(self, state: object) -> None:
        torch = self.torch
        leaves = []
        for path, value in walk(state, opens=self._is_wrapper):
            if isinstance(value, torch.nn.Module):
                self.modules |= dict(value.named_modules(prefix=path))
                leaves += value.named_parameters(prefix=path)
            elif isinstance(value, torch.optim.Optimizer):
                self.optimizers[path] = value
            elif hasattr(type(value), "unscale_"):
                self.scalers.append(value)
            elif isinstance(value, torch.Tensor) and value.is_leaf:
                leaves.append((path, value))
        for path, optimizer in self.optimizers.items():
            parameters = (each for group in optimizer.param_groups for each in group["params"])
            leaves += ((f"{path}[{number}]", each) for number, each in enumerate(parameters))
        known = set()
        for path, tensor in leaves:
            if id(tensor) not in known:
                known.add(id(tensor))
                self.leaves[path] = tensor

    def _is_wrapper(self, value: object) -> bool:
        return hasattr(type(value), "state_dict") and not isinstance(value, self.torch.nn.Module)

    def cannot_use_cards(self) -> bool:
        """Whether the state is that of a PyTorch which was built, or is set up, for the CPU alone."""
        return bool(self.modules or self.leaves) and not self.torch.cuda.is_available()

    def follow_parameters(self) -> None:
        """Puts optimisers' moments and loss scales beside the parameters, with no change of type."""
        device = None
        for optimizer in self.optimizers.values():
            for group in optimizer.param_groups:
                counts_on_device = group.get("capturable") or group.get("fused")
                for parameter in group["params"]:
                    device = parameter.device
                    state = optimizer.state.get(parameter, {})
                    for name, value in state.items():
                        if name != "step" or counts_on_device:
                            state[name] = self._moved(value, device)
        for scaler in self.scalers if device else ():
            for name in ("_scale", "_growth_tracker"):
                if hasattr(scaler, name):
                    setattr(scaler, name, self._moved(getattr(scaler, name), device))

    def _moved(self, value: Any, device: Any) -> Any:
        if isinstance(value, list):
            return [self._moved(item, device) for item in value]
        return value.to(device) if isinstance(value, self.torch.Tensor) else value

    def groups(self) -> dict[str, list[list[str]]]:
        """Each optimiser's parameters, which a step may add to."""
        paths = {id(tensor): path for path, tensor in self.leaves.items()}
        return {
            path: [
                [paths[id(each)] for each in group["params"]] for group in optimizer.param_groups
            ]
            for path, optimizer in self.optimizers.items()
        }

    def set_groups(self, saved: dict[str, list[list[str]]]) -> None:
        """Call it before load_state_dict(), which gives the groups their settings."""
        for path, optimizer in self.optimizers.items():
            groups = saved.get(path, [])
            sizes = [len(group["params"]) for group in optimizer.param_groups]
            are_known = groups and all(each in self.leaves for group in groups for each in group)
            if are_known and sizes != [len(group) for group in groups]:
                optimizer.param_groups = [
                    {"params": [self.leaves[each] for each in group]} for group in groups
                ]

    def autograd(self) -> dict[str, Any]:
        """The modules' modes, what is frozen, and the gradients, which steps may be adding up."""
        return {
            "training": {path: module.training for path, module in self.modules.items()},
            "requires_grad": {path: leaf.requires_grad for path, leaf in self.leaves.items()},
            "grad": {
                path: (leaf.grad._indices(), leaf.grad._values())
                if leaf.grad.is_sparse
                else leaf.grad
                for path, leaf in self.leaves.items()
                if leaf.grad is not None
            },
        }

    def set_autograd(self, saved: dict[str, Any]) -> None:
        for path, module in self.modules.items():
            module.training = saved["training"].get(path, module.training)
        for path, leaf in self.leaves.items():
            leaf.requires_grad_(saved["requires_grad"].get(path, leaf.requires_grad))
            grad = saved["grad"].get(path)
            if isinstance(grad, tuple):
                grad = self.torch.sparse_coo_tensor(*grad, leaf.shape, check_invariants=True)
            leaf.grad = None if grad is None else grad.to(leaf.device)
        for scaler in self.scalers:
            getattr(scaler, "_per_optimizer_states", {}).clear()  # of a step that failed
