"""Stop the script after the steps that `--steps` asked for."""

import atexit
import contextlib
import datetime
import os
import sys
import threading
import time
from typing import NoReturn

import torch.distributed as dist

from labutils.run.probes.recorder import get_recorder

_WAIT_FOR_RANKS = datetime.timedelta(seconds=30)


def _is_distributed() -> bool:
    return dist.is_available() and dist.is_initialized()


def _leave_process_group() -> None:
    if _is_distributed():
        dist.destroy_process_group()


def stop() -> NoReturn:
    """Leave as `sys.exit(0)` does, so that the script's `finally` blocks run."""
    recorder = get_recorder()
    # The script has caught the first exit and gone on, or an exit would end only this thread.
    if recorder.record.stopped_at or threading.current_thread() is not threading.main_thread():
        recorder.record.stopped_at = recorder.record.stopped_at or time.time()
        sys.stdout.flush()
        os._exit(0)
    if _is_distributed():
        recorder.save()
        with contextlib.suppress(RuntimeError):  # a rank that has another job never comes
            dist.barrier(async_op=True).wait(_WAIT_FOR_RANKS)
        atexit.register(_leave_process_group)
    recorder.record.stopped_at = time.time()
    recorder.save()
    raise SystemExit(0)
