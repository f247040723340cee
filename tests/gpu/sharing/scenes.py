# SPDX-License-Identifier: MIT
"""What is measured, and the targets. A share is a rate over the rate alone and unscheduled."""

import collections
import math
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from contest import ANSWER_SECONDS, Contest, Job, Skip

#: NVIDIA publishes neither, so these are the largest that the simulated card is given.
SWITCH_AND_IDLE_WAIT = 0.00025 + 0.001


@dataclass(frozen=True)
class Row:
    what: str
    hetsched: float
    #: The same figure for the same processes unscheduled, if there is one.
    driver: float | None
    least: float = -math.inf
    most: float = math.inf


Scene = Callable[[Contest], Iterator[Row]]


def time_alone(contest: Contest, job: Job, pairs: int) -> tuple[float, float]:
    """A step's milliseconds under hetsched and the driver. Their ratio is the median of pairs."""
    contest.start(contest.keys_for([job], True) + contest.keys_for([job], False))
    ratios, drivers = [], []
    for pair in range(max(1, round(pairs * contest.scale))):
        # A card's clock drifts as it warms, so each side goes first in turn.
        order = (True, False) if pair % 2 else (False, True)
        rate = {side: contest.measure([job], side, 0.5)[0]["rate"] for side in order}
        ratios.append(rate[False] / rate[True])
        drivers.append(1e3 / rate[False])
    driver = statistics.median(drivers)
    return driver * statistics.median(ratios), driver


def alone(contest: Contest) -> Iterator[Row]:
    ours, driver = time_alone(contest, Job("20 ms"), 9)
    yield Row("alone: 20 kernels of 1 ms, ms", ours, driver, most=1.003 * driver)
    ours, driver = time_alone(contest, Job("launches"), 9)
    yield Row("alone: 1,000 short launches, ms", ours, driver, most=1.04 * driver)


def mix(light: int, heavy: int) -> Scene:
    def scene(contest: Contest) -> Iterator[Row]:
        works = ["light"] * light + ["train"] * heavy
        ours, drivers = contest.shares([Job(work, user) for user, work in enumerate(works)])
        name = f"{light} light, {heavy} heavy"
        yield Row(f"{name}: sum of shares", sum(ours), sum(drivers), 0.95 * sum(drivers))
        own, driver = min(zip(ours, drivers, strict=True), key=lambda pair: pair[0] / pair[1])
        yield Row(f"{name}: the worst-off user's share", own, driver, 0.9 * driver)

    return scene


def first_part(what: str, shares: tuple[list[float], list[float]], part: float, by: float) -> Row:
    ours, driver = (side[0] / sum(side) for side in shares)
    return Row(what, ours, driver, part - by, part + by)


def one_against_four(contest: Contest) -> Iterator[Row]:
    contest.need_users()
    ours, drivers = shares = contest.shares([Job("train")] + [Job("train", 1)] * 4)
    yield first_part("one trainer against four: its part", shares, 0.5, 0.02)
    yield Row("one trainer against four: sum", sum(ours), sum(drivers), 0.95 * sum(drivers))


def weights(contest: Contest) -> Iterator[Row]:
    contest.need_users()
    with contest.rule("weight", 300):
        shares = contest.shares([Job("train"), Job("train", 1)])
    yield first_part("weights 3:1: the greater part", shares, 0.75, 0.02)


def long_steps(contest: Contest) -> Iterator[Row]:
    shares = contest.shares([Job("4 ms"), Job("100 ms", 1)], 4)
    yield first_part("4 ms against 100 ms steps: the first's part", shares, 0.5, 0.03)


def pauses(contest: Contest) -> Iterator[Row]:
    job = Job("4 ms and a pause")
    ours, drivers = contest.shares([job, Job("200 ms", 1)], 4)
    demand = contest.solo_rate(job) / contest.solo_rate(Job("4 ms"))
    fair = min(1, 0.5 / demand)
    yield Row("3 ms pauses against 200 ms steps: share", ours[0], drivers[0], 0.8 * fair)


def priority(contest: Contest) -> Iterator[Row]:
    contest.need_users()
    server, trainer = Job("requests"), Job("train", 1)
    [solo] = contest.measure([server], False, 4)
    with contest.rule("priority", "30%"):
        ours, drivers = contest.compare([server] + [trainer] * 4, 4)

    longest_kernel = 1 / contest.solo_rate(Job("20 ms")) / 20
    bound = solo["p99"] + longest_kernel + 0.001 + 2 * SWITCH_AND_IDLE_WAIT
    own, driver = (1e3 * side[0]["p99"] for side in (ours, drivers))
    yield Row("priority beside four trainers: p99, ms", own, driver, most=1e3 * bound)

    left = 1 - ours[0]["rate"] * (solo["p50"] + 2 * SWITCH_AND_IDLE_WAIT)
    own, driver = (
        sum(figures["rate"] for figures in side[1:]) / contest.solo_rate(trainer)
        for side in (ours, drivers)
    )
    yield Row("priority beside four trainers: their share", own, driver, 0.85 * left)


def limit(processes: int, neighbours: int) -> Scene:
    def scene(contest: Contest) -> Iterator[Row]:
        if neighbours:
            contest.need_users()
        with contest.rule("limit", "--time", "25%"):
            shares = contest.shares([Job("train")] * processes + [Job("train", 1)] * neighbours, 3)
        ours, driver = (sum(side[:processes]) for side in shares)
        what = f"limit of 25%: share of {processes}, beside {neighbours}"
        yield Row(what, ours, driver, 0.23, 0.27)

    return scene


def host_wait(contest: Contest) -> Iterator[Row]:
    job = Job("host wait")
    ours, driver = time_alone(contest, job, 3)
    yield Row("200 launches behind a host wait, alone: ms", ours, driver, most=1.1 * driver)
    sides = contest.compare([job, Job("train", 1), Job("train", 1)])
    ours, driver = (side[0]["expired"] for side in sides)
    yield Row("host waits beside two trainers: expired", ours, driver, most=0)


def ranks_on_one_card(contest: Contest) -> Iterator[Row]:
    ours, driver = time_alone(contest, Job("rank", cards=(0, 0)), 5)
    yield Row("two ranks on one card: a step, ms", ours, driver, most=1.05 * driver)


def ranks_on_two_cards(third_job: bool) -> Scene:
    def scene(contest: Contest) -> Iterator[Row]:
        contest.need_two_cards()
        jobs = [Job("rank", user, (0, 1)) for user in (0, 1)] + [Job("train", 2)] * third_job
        name = f"{len(jobs)} jobs on two cards"
        revocations = contest.counter("revocations")
        ours, drivers = contest.shares(jobs)
        yield Row(f"{name}: the least share", min(ours), min(drivers), 0.9 / len(jobs))
        revocations = contest.counter("revocations") - revocations
        yield Row(f"{name}: hold limits reached", revocations, None, most=0)

    return scene


def spread(contest: Contest) -> Iterator[Row]:
    """Starts two programs for each card at once, with --on auto."""
    contest.need_two_cards()
    if len(set(contest.cards)) > 1:
        raise Skip("the cards are of different models")
    contest.stop()
    deadline = contest.within(ANSWER_SECONDS)
    programs = [
        contest.start_script(["--on", "auto"], 'echo "\\"$CUDA_VISIBLE_DEVICES\\""; read -r _')
        for _ in contest.cards * 2
    ]
    counts = collections.Counter(program.receive(deadline) for program in programs)
    contest.stop()
    yield Row("--on auto: the most programs on one card", max(counts.values()), None, most=2)


#: In an order that lets each reuse the tenants of the one before.
SCENES: dict[str, Scene] = {
    "alone": alone,
    "two-trainers": mix(0, 2),
    "weights": weights,
    "long-steps": long_steps,
    "pauses": pauses,
    "light-and-heavy": mix(1, 1),
    "one-against-four": one_against_four,
    "priority": priority,
    "host-wait": host_wait,
    "limit": limit(1, 0),
    "limit-contended": limit(1, 1),
    "limit-processes": limit(3, 0),
    "four-light": mix(4, 0),
    "eight": mix(4, 4),
    "ranks-one-card": ranks_on_one_card,
    "ranks-two-cards": ranks_on_two_cards(False),
    "ranks-and-a-third": ranks_on_two_cards(True),
    "spread": spread,
}
