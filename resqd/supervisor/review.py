"""Compares the config with the job code that the pools have loaded, for `resqd check` and the daemon."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches
from fnmatch import fnmatchcase

from resqd.api.arguments import CallShape
from resqd.config import Config
from resqd.errors import ConfigError
from resqd.model.description import JobDescription, LoadedCode
from resqd.model.queue_names import DEFAULT_QUEUE, QueueSelector, is_glob


class Review:
    def __init__(self, config: Config, pools: Mapping[str, LoadedCode]) -> None:
        self._config, self._pools = config, pools
        self._jobs = {name: job for code in reversed([*pools.values()]) for name, job in code.jobs.items()}

    def describe(self, job: str) -> JobDescription:
        """A job as its code declares it, on the queue that the config gives it, if any."""
        found = self._jobs.get(job, JobDescription())
        queue = self._config.queue_for(job)
        return replace(found, delivery=replace(found.delivery, queue=queue)) if queue else found

    def queue_for(self, job: str) -> str:
        return self.describe(job).delivery.queue

    def error(self) -> ConfigError | None:
        """What cannot work on any host that has this code."""
        problems = [*self._unfit_schedules(), *self._unknown_exceptions()]
        return ConfigError("\n".join(problems)) if problems else None

    def warnings(self) -> list[str]:
        """What has no effect here, but may have on another host with the same config."""
        config = self._config
        homes = set(map(self.queue_for, self._jobs)) - {DEFAULT_QUEUE}
        unserved = {name for name in homes if not self._serving(name)}
        unserved |= {name for name in config.queue if not self._is_used(name)}
        named = {*config.job, *(schedule.job for schedule in config.schedule.values())}
        return [
            *(
                f"no pool here serves {'a queue that matches' if is_glob(name) else 'the queue'} {name}"
                for name in sorted(unserved)
            ),
            *(
                f"the config names the job {name}, which is not loaded here{self._suggestion(name)}"
                for name in sorted(named - self._jobs.keys())
            ),
        ]

    def _unfit_schedules(self) -> Iterator[str]:
        for name, schedule in self._config.schedule.items():
            having = [pool for pool, code in self._pools.items() if schedule.job in code.jobs]
            serving = self._serving(schedule.queue or self.queue_for(schedule.job))
            for pool in [pool for pool in having if pool in serving] or having:
                job = self._pools[pool].jobs[schedule.job]
                try:
                    CallShape.from_description(job.shape or []).check(schedule.args)
                except TypeError as error:
                    yield f"schedule.{name}.args do not fit {job.origin}: {error}"
                    break

    def _unknown_exceptions(self) -> Iterator[str]:
        """Pools may have different code, so it is enough that one of them knows a name."""
        config = self._config
        lists = [("jobs", config.jobs.retry_on)]
        lists += [
            (f"queue.{name}", one.retry_on) for name, one in config.queue.items() if self._is_used(name)
        ]
        lists += [(f"job.{name}", one.retry_on) for name, one in config.job.items() if name in self._jobs]
        sections = {name: where for where, names in lists for name in names or ()}
        everywhere = list(self._pools.values())
        doubts = [(name, where, everywhere) for name, where in sections.items()]
        doubts += [
            (name, job.origin, [code for code in everywhere if job_name in code.jobs])
            for job_name, job in self._jobs.items()
            for name in job.retry_on or ()
            if name not in sections
        ]
        unknown = {
            name: where
            for name, where, pools in doubts
            if all(name in code.unknown_exceptions for code in pools)
        }
        for name, where in unknown.items():
            yield (
                f"{where}: retry_on names {name}, but no such exception was found in the job code or what it "
                "imports; check the spelling, or give its module too, as in requests.Timeout"
            )

    def _serving(self, queue: str) -> list[str]:
        suffix = self._config.redis.priority_suffix
        stored = [queue, queue + suffix]
        return [
            name
            for name, pool in self._config.pool.items()
            if set(stored) & set(QueueSelector(pool.queues, suffix).select(stored))
        ]

    def _is_used(self, section: str) -> bool:
        """Whether a pool may serve a queue of this section. Globs are compared by trying likely names."""
        suffix = self._config.redis.priority_suffix
        patterns = {one.removesuffix(suffix) for pool in self._config.pool.values() for one in pool.queues}
        names = {_example(section)}
        for pattern in patterns:
            names |= {
                _example(pattern),
                _example(section, _example(pattern)),
                _example(pattern, _example(section)),
            }
        return any(self._serving(name) for name in names if fnmatchcase(name, section))

    def _suggestion(self, name: str) -> str:
        same_ending = [job for job in self._jobs if job.endswith((f".{name}", f"::{name}"))]
        near = same_ending or get_close_matches(name, self._jobs, n=1, cutoff=0.8)
        return f"; did you mean {' or '.join(near)}?" if near else ""


def _example(pattern: str, star: str = "x") -> str:
    """A name that the pattern matches."""
    plain = re.sub(r"\[!.[^]]*]|\?|\[(.)[^]]*]", lambda found: found[1] or "~", pattern)
    return plain.replace("*", star)
