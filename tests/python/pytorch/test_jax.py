# SPDX-License-Identifier: MIT
"""Tasks whose state is JAX's."""

import collections

import pytest

import hetsched

jax = pytest.importorskip("jax", reason="JAX is not installed")
jnp = jax.numpy

Moments = collections.namedtuple("Moments", "count mean")


def program(steps, **options):
    state = {
        "weights": jnp.ones(4, jnp.bfloat16),
        "moments": Moments(jnp.full(4, 0.3), jnp.zeros(4)),
        "key": jax.random.key(0),
    }

    def place(device):
        state.update(jax.device_put(state, jax.devices("cpu")[0]))

    def step(i, device):
        state["key"], key = jax.random.split(state["key"])
        count, mean = state["moments"]
        state["moments"] = Moments(count + 1, mean + jax.random.normal(key, (4,)))
        state["weights"] = state["weights"] * count + mean.astype(jnp.bfloat16)

    hetsched.Task(state, step, place, problem="walk", kinds="cpu").run(steps, **options)
    return state["weights"].dtype, state["weights"].tolist(), state["moments"].mean.tolist()


def test_resuming_keeps_keys_and_types(tmp_path):
    program(3, state_file=tmp_path / "state")
    resumed = program(6, state_file=tmp_path / "state", force_migration=True)
    assert resumed == program(6) and resumed[0] == jnp.bfloat16
