"""Run `torchrun` with its store on a free loopback port.

Left to itself, `torchrun` listens on every interface, and on the same port for every user.
"""

import functools
import logging
import os
import socket
import sys
from typing import Any

from labutils.launch import LOOPBACK


def main(arguments: list[str]) -> int:
    from torch.distributed import run
    from torch.distributed.elastic.multiprocessing.api import SignalException
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
    from torch.distributed.elastic.rendezvous import static_tcp_rendezvous

    listener = socket.create_server(("127.0.0.1", 0))
    host, port = listener.getsockname()
    rendezvous: Any = static_tcp_rendezvous
    rendezvous.TCPStore = functools.partial(rendezvous.TCPStore, master_listen_fd=listener.detach())
    os.environ.setdefault("GLOO_SOCKET_IFNAME", LOOPBACK)
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # torchrun's own default, without its banner
    logging.getLogger("torch.distributed.elastic").setLevel(logging.CRITICAL)
    try:
        run.run(run.parse_args([f"--master-addr={host}", f"--master-port={port}", *arguments]))
    except ChildFailedError as error:
        rank, failure = error.get_first_failure()
        print(f"torchrun: rank {rank} failed with status {failure.exitcode}", file=sys.stderr)
        return failure.exitcode if failure.exitcode > 0 else 128 - failure.exitcode
    except SignalException as error:
        return 128 + error.sigval
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
