"""Seeded faults of real pipeline-, tensor- and expert-parallel jobs on four nodes, as in watch_scenarios.py."""

import random

from pytorch import JOBS
from watch_scenarios import Scenario, Setup


class Builder:
    """Each public method builds one kind of scenario."""

    def __init__(self, seed, kind):
        self._chance = chance = random.Random(seed)
        self._severity, self._rank = chance.uniform(1.4, 2), chance.randrange(4)
        self._options = {"step": round(chance.uniform(0.3, 0.4), 3), "steps": 20, "batch": 16}
        self.scenario = Scenario(kind, 4, Setup(self._options), job=JOBS / "parallel.py")

    def _pipeline(self, stages=2, micro_batches=16):
        schedule = self._chance.choice(["1F1B", "GPipe"])
        self._options |= {"stages": stages, "micro-batches": micro_batches, "schedule": schedule}

    def _plant(self, option, value, mended, limiter, nodes=(), remedy=None):
        case = self.scenario
        self._options[option], case.mend.options[option] = value, mended
        case.limiter, case.culprits, case.remedy = limiter, [f"node{node}" for node in nodes], remedy

    def _slow_gpu(self):
        self._plant("slow", (self._severity, self._rank), 1, "gpu", [self._rank], "--exclude")

    def slow_gpu_in_a_pipeline(self):
        self._pipeline()
        self._slow_gpu()

    def slow_loader_of_a_pipeline(self):
        self._pipeline()
        first, seconds = self._rank // 2 * 2, (self._severity - 1) * self._options["step"]
        self._plant("sleep", (seconds, first), (seconds / 2, first), "loader", [first])

    def long_stage(self):
        self._pipeline()
        factor = self._chance.uniform(1.3, 1.6)
        self._plant("long-stage", (factor, self._rank % 2), (1, 0), "imbalance", remedy="stages")

    def bubble(self):
        self._pipeline(*self._chance.choice([(4, 4), (4, 8), (2, 2)]))
        count = self._options["micro-batches"]
        self._plant("micro-batches", count, 2 * count, "imbalance", remedy="micro_batches")

    def uneven_batches_in_pipelines(self):
        self._pipeline()
        self._plant("uneven", self._chance.uniform(0.7, 0.9), 0, "imbalance", remedy="balance")

    def slow_gpu_in_a_tensor_group(self):
        self._options["tensor"] = self._chance.choice([2, 4])
        self._slow_gpu()

    def slow_gpu_among_experts(self):
        self._options["experts"] = True
        self._slow_gpu()

    def hot_expert(self):
        self._options["experts"] = True
        self._plant("hot-expert", self._severity, 1, "imbalance", [0], "balance")

    def healthy_pipelines(self):
        self._pipeline(micro_batches=32)
        self._options |= {"batch": 32, "step": 4 * self._options["step"], "steps": 10}

    def healthy_tensor_groups(self):
        self._options["tensor"] = 2


KINDS = [name for name in vars(Builder) if not name.startswith("_")]


def scenario(seed, _file_bytes):
    builder = Builder(seed, kind := KINDS[seed % len(KINDS)])
    getattr(builder, kind)()
    return builder.scenario
