"""Running a job in a process of its own, and stopping it at a chosen point.

A point is a write, rename or removal of a workspace file, or a write to the online store. The processes
fork from a server that has imported the heavy libraries once.
"""

import multiprocessing
import os
import resource
import signal
import sys
import time
from pathlib import Path

from steelyard.feature_repo.online import store
from steelyard.pipeline.cli import main

HOW = ("full disk", "kill", "ctrl-c")

_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(
    [__name__, "feast", "ibis", "steelyard.validation.gate", "steelyard.training.model", "torch._dynamo"]
)


def run(arguments, root, how=None, point=None, seconds=None):
    """Returns the exit code, the points passed and standard error. `seconds` stops it from outside."""
    points, (received, sent) = _processes.Value("i", 0, lock=False), _processes.Pipe(duplex=False)
    process = _processes.Process(
        target=_job, args=([*map(str, arguments)], str(root), how, point, points, sent)
    )
    process.start()
    sent.close()
    if seconds is not None:
        received.recv()  # the job has started
        time.sleep(seconds)
        if process.is_alive():
            os.kill(process.pid, signal.SIGKILL if how == "kill" else signal.SIGINT)
    printed = []
    try:
        while True:
            printed.append(received.recv())
    except (EOFError, OSError):
        process.join()
    return process.exitcode, points.value, "".join(printed)


class _Sender:
    def __init__(self, pipe):
        self.write = pipe.send

    def flush(self):
        pass


def _job(arguments, root, how, stop_at, points, pipe):
    def point():
        points.value += 1
        if points.value != stop_at:
            return
        if how == "full disk":  # from here on no file can grow
            resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))
        else:
            os.kill(os.getpid(), signal.SIGKILL if how == "kill" else signal.SIGINT)

    def on_event(event, details):
        writes = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in ("os.rename", "os.remove", "shutil.rmtree")) and str(details[0]).startswith(
            root
        ):
            point()

    class Counted(store.OnlineStore):
        def __init__(self, backend):
            write = backend.write
            backend.write = lambda *given: (point(), write(*given))
            super().__init__(backend)

    store.OnlineStore = Counted
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.stdout, sys.stderr = Path(os.devnull).open("w"), _Sender(pipe)  # noqa: SIM115
    sys.addaudithook(on_event)
    pipe.send("")
    main([*arguments, "--workspace", root])
