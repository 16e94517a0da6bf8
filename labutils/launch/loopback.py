"""Run `torchrun` with its store on loopback, and on a free port unless the line names one.

Left to itself, `torchrun` listens on every interface, and on the same port for every user.
"""

import logging
import os
import signal
import socket
import sys
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil

from labutils.launch import FULL_REPORT, LOOPBACK
from labutils.system import children, watchdog

if TYPE_CHECKING:
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError


def _find_failed_rank(error: "ChildFailedError") -> tuple[int, int]:
    """Return the rank at fault, and its status. One that was killed makes the others fail too."""
    for rank, failure in sorted(error.failures.items()):
        if failure.exitcode < 0 and failure.exitcode not in (-signal.SIGTERM, -signal.SIGABRT):
            return rank, failure.exitcode
    rank, failure = error.get_first_failure()
    return rank, failure.exitcode


def _wait_for_other_agents(port: int) -> None:
    """Node 0 may pass the exit barrier first. If its store closes then, the others log errors."""
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        links = psutil.Process().net_connections("tcp")
        callers = {link.raddr.port for link in links if link.raddr and link.laddr.port == port}
        if callers <= {link.laddr.port for link in links}:  # only this process itself is left
            return
        time.sleep(0.05)


def _launch(arguments: list[str], logs: Path) -> int:
    from torch.distributed import run
    from torch.distributed.elastic.multiprocessing.api import SignalException
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
    from torch.distributed.elastic.rendezvous import static_tcp_rendezvous

    options = run.parse_args(["--master-addr=127.0.0.1", "--master-port=0", *arguments])
    options.standalone = False  # the same job, but for a store on every interface
    if options.log_dir is None and options.redirects == "0":
        options.log_dir = str(logs)  # torchrun never removes the folder that it makes itself
    stores = []  # held, so that it stays open after the run
    if options.node_rank == 0:
        try:
            listener = socket.create_server(("127.0.0.1", options.master_port))
        except OSError as error:
            print(f"torchrun: port {options.master_port}: {error.strerror}", file=sys.stderr)
            return 1
        options.master_port = listener.getsockname()[1]
        rendezvous: Any = static_tcp_rendezvous
        store, descriptor = rendezvous.TCPStore, listener.detach()

        def open_store(*args: object, **kwargs: object) -> object:
            stores.append(store(*args, master_listen_fd=descriptor, **kwargs))
            return stores[-1]

        rendezvous.TCPStore = open_store
    os.environ.setdefault("GLOO_SOCKET_IFNAME", LOOPBACK)
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # torchrun's own default, without its banner
    is_brief = not os.environ.get(FULL_REPORT)
    if is_brief:
        logging.getLogger("torch.distributed.elastic").setLevel(logging.CRITICAL)
    try:
        run.run(options)
    except ChildFailedError as error:
        rank, status = _find_failed_rank(error)
        brief = f"torchrun: rank {rank} failed with status {status}"
        print(brief if is_brief else error, file=sys.stderr)
        return status if status > 0 else 128 - status
    except SignalException as error:
        return 128 + error.sigval
    if stores and options.nnodes not in ("1", "1:1"):
        _wait_for_other_agents(options.master_port)
    return 0


def main(arguments: list[str]) -> int:
    try:
        children.interrupt_on_signals()
        logs = Path(tempfile.mkdtemp(prefix="labutils-ranks-"))
        with watchdog.guard_job(logs) as marks:
            os.environ.update(marks)
            return _launch(arguments, logs)
    except children.Interrupted as stop:
        return 128 + stop.number


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
