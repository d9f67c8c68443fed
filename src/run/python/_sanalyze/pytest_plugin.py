"""Says which test runs when, and ends a session whose CUDA context is lost.

`run/suites/timeline.rs` reads the events, and `run/suites/pytest.rs` starts the next session.
"""

from __future__ import annotations

import ctypes
import json
import os
import time
from typing import Any, Iterator

import pytest

# The statuses after which no call in a process succeeds.
STICKY = {700, 702, 710, 714, 715, 716, 717, 718, 719}


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    # A session that a test starts is part of that test.
    is_watched = "SANALYZE_TEST_EVENTS" in os.environ and "PYTEST_CURRENT_TEST" not in os.environ
    if is_watched and not config.option.collectonly:
        config.pluginmanager.register(Watcher(config))


class Watcher:
    def __init__(self, config: Any) -> None:
        # Tests may change the environment, and replace the clock.
        self.events = os.open(os.environ["SANALYZE_TEST_EVENTS"], os.O_WRONLY | os.O_APPEND)
        self.log = os.open(os.environ["SANALYZE_LOG"], os.O_RDONLY)
        self.clock = time.clock_gettime_ns
        self.name = config.cwd_relative_nodeid
        self.can_resume = "SANALYZE_TESTS_DONE" in os.environ
        self.done: set[str] = set()
        self.reports: list[Any] = []
        if self.can_resume:
            with open(os.environ["SANALYZE_TESTS_DONE"], encoding="utf-8") as file:
                self.done = set(json.load(file))
        if self.done and getattr(config.option, "xmlpath", None):
            # The report of the session before must stay.
            stem, extension = os.path.splitext(config.option.xmlpath)
            config.option.xmlpath = f"{stem}-after-{len(self.done)}{extension}"

    def write(self, event: str, content: object) -> None:
        os.write(self.events, json.dumps({event: content}).encode() + b"\n")

    def now(self) -> dict[str, int]:
        return {"time": self.clock(time.CLOCK_MONOTONIC), "log_bytes": os.fstat(self.log).st_size}

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Iterator[None]:
        yield
        items[:] = [item for item in items if self.name(item.nodeid) not in self.done]
        self.write("collected", [self.name(item.nodeid) for item in items])

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Iterator[None]:
        self.reports.clear()
        self.write("began", {"process": os.getpid(), "test": self.name(item.nodeid), "at": self.now()})
        yield
        is_lost = context_is_lost()
        lines = (line for report in self.reports for line in report.capstderr.splitlines())
        ending = {
            "process": os.getpid(),
            "at": self.now(),
            "failed": any(report.failed for report in self.reports),
            "assertion": next((line for line in lines if "] Assertion `" in line), None),
        }
        self.write("ended", ending)
        # With `--exitfirst`, the user wants no more.
        if is_lost and self.can_resume and not item.session.shouldfail:
            self.write("lost-context", {})
            item.session.shouldstop = "the CUDA context is lost"

    def pytest_runtest_logreport(self, report: Any) -> None:
        # The controller of xdist's workers runs no test, and would keep every report.
        self.reports = [earlier for earlier in self.reports if earlier.nodeid == report.nodeid] + [report]


def context_is_lost() -> bool:
    """Neither starts CUDA nor waits for a kernel."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
    except OSError:
        return False
    context = ctypes.c_void_p()
    driver.cuCtxGetCurrent(ctypes.byref(context))
    return bool(context) and driver.cuStreamQuery(None) in STICKY
