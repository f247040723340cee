# SPDX-License-Identifier: MIT
"""The host's state. docs/reference/commands.md describes each key."""

import json
from typing import TypedDict

from . import _core

__all__ = ["Status", "TaskStatus", "UnitStatus", "status"]


class TaskStatus(TypedDict):
    id: int
    pid: int
    uid: int
    user: str
    name: str
    nice: int
    state: str
    state_ns: int
    waits_for: str | None
    asked_to_yield: bool
    beside: bool
    priority: bool
    stopped: bool
    resident: bool
    memory_bytes: int
    memory_limit_bytes: int | None
    memory_wanted_bytes: int
    memory_wait_ns: int
    idle_ns: int
    parked: bool
    parks: int
    park_obstacle: str | None
    vruntime_ns: int
    runtime_ns: int
    wait_ns: int
    switches: int
    migrations: int
    revoke_reason: str | None


class RevokedTask(TaskStatus):
    unit: str | None


class Share(TypedDict):
    weight: int
    asked: float
    got: float
    runtime_ns: int


class UserShare(Share):
    uid: int
    user: str


class GroupShare(Share):
    gid: int
    group: str
    shares: list[UserShare]


class UserMemory(TypedDict):
    uid: int
    user: str
    memory_bytes: int
    parked_bytes: int


class Revocation(TypedDict):
    name: str
    reason: str
    ago_ns: int


class Outsider(TypedDict):
    pid: int
    name: str | None
    memory_bytes: int | None
    charged: bool
    uid: int | None
    user: str | None
    busy: float | None
    runtime_ns: int | None
    throttled: bool
    mps: bool | None


class UnitStatus(TypedDict):
    name: str
    id: int
    identity: str
    kinds: list[str]
    slots: int
    slice_ns: int
    max_slice_ns: int
    hold_limit_ns: int
    overrun: str
    outsider_policy: str
    memory_bytes: int
    park_after_ns: int | None
    memory_wait_ns: int
    gid: int | None
    simulated: bool
    draining: bool
    memory_used_bytes: int
    memory_parked_bytes: int
    memory_by_user: list[UserMemory]
    busy_ns: int
    grants: int
    migrations: int
    evictions: int
    revocations: int
    last_revocation: Revocation | None
    shares: list[UserShare]
    all_use_measured: bool
    group_shares: list[GroupShare]
    tasks: list[TaskStatus]
    idle_with_memory: list[TaskStatus]
    outsiders: list[Outsider] | None


class Party(TypedDict, total=False):
    """Which of these keys it has depends on "type"."""

    uid: int
    user: str
    gid: int
    group: str
    path: str


class Weight(Party):
    type: str
    weight: int


class Rule(Party):
    type: str
    unit: str | None
    setting: str
    value: float


class Limits(TypedDict):
    units: int
    slots_per_unit: int
    tasks_per_user: int
    groups_per_user: int
    cgroup_depth: int
    weights: int


class Status(TypedDict):
    host: str
    address: str
    fair_class: bool
    off: bool
    fault: str | None
    limits: Limits
    units: list[UnitStatus]
    revoked: list[RevokedTask]
    weights: list[Weight]
    rules: list[Rule]
    warnings: list[str]


def status() -> Status:
    """Who holds and who waits for each unit: what `hetsched-ctl status --json` prints.

    It asks the host that HETSCHED_HOST names, or else the machine's. If there is none, it raises
    `Error` with the code "host".
    """
    parsed: Status = json.loads(_core.status_json())
    return parsed
