"""Run MindSpore's `msrun` on loopback, with a status that can be believed and nothing left behind.

Left to itself, `msrun` returns before its workers end, and exits with 0 on Ctrl-C. After a worker
fails, it waits half a minute for its scheduler, which may then blame another worker.
"""

import contextlib
import os
import sys
import time
from pathlib import Path

from labutils.system import children, ports, watchdog


def _launch(arguments: list[str]) -> int:
    # msrun starts whichever `python` it finds first.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}"
    os.environ.setdefault("MS_WORKER_IP", "127.0.0.1")
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    os.environ.setdefault("GLOG_v", "3")  # errors only
    from mindspore.parallel.cluster import run

    sys.argv = [
        "msrun",
        "--master_addr=127.0.0.1",
        f"--master_port={ports.find_free()}",
        *arguments,
    ]
    options = run.get_args()
    options.join = False  # the waiting is done here
    with watchdog.guard_job() as marks:
        os.environ.update(marks)
        manager = run._ProcessManager(options)
        with contextlib.redirect_stdout(None):  # a line for each process, with its whole command
            manager.run()
        while True:
            statuses = [worker.poll() for worker in manager.cgn_processes]
            scheduler = manager.msn_process and manager.msn_process.poll()
            if scheduler or any(statuses) or None not in statuses:
                break
            time.sleep(0.1)

    ended = [(f"worker_{rank}", status) for rank, status in enumerate(statuses)]
    failed = [(name, status) for name, status in [*ended, ("scheduler", scheduler)] if status]
    for name, _ in failed[:1] or ended:
        with contextlib.suppress(FileNotFoundError):  # the line may have renamed the logs
            print(Path(options.log_dir, f"{name}.log").read_text(errors="replace"), end="")
    for name, status in failed[:1]:
        print(f"msrun: {name} failed with status {status}", file=sys.stderr)
    return 1 if failed else 0


def main(arguments: list[str]) -> int:
    try:
        children.interrupt_on_signals()
        return _launch(arguments)
    except children.Interrupted as stop:
        return 128 + stop.number


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
