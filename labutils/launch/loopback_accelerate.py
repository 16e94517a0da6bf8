"""Run `accelerate launch` on one machine, and start its ranks as `loopback.py` does.

accelerate turns its settings into environment variables, and then calls torchrun's own code.
"""

import sys
from argparse import Namespace

from labutils.launch import loopback
from labutils.system import ports


def main(arguments: list[str]) -> None:
    from accelerate.commands import launch
    from torch.distributed import run

    start_ranks = run.run

    def run_on_loopback(options: Namespace) -> None:
        if str(options.nnodes) not in ("1", "1:1"):
            sys.exit("A lesson runs `accelerate launch` on one machine only.")
        run.run = start_ranks
        flags = [f"--nproc-per-node={options.nproc_per_node}"]
        flags += [f"--{name}" for name in ("module", "no_python") if getattr(options, name)]
        sys.exit(loopback.main([*flags, options.training_script, *options.training_script_args]))

    run.run = run_on_loopback
    port = f"--main_process_port={ports.find_free()}"  # accelerate refuses a port that is in use
    launch.launch_command(launch.launch_command_parser().parse_args([port, *arguments]))


if __name__ == "__main__":
    main(sys.argv[1:])
