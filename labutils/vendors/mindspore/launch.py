"""The `msrun` line that starts the same ranks as another launcher's line."""

import re
import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from labutils import variables
from labutils.errors import BadInput
from labutils.launch import environment
from labutils.launch.facts import LauncherKind, load_launch_facts
from labutils.launch.parser import Launcher, LaunchLine, get_program_name, is_python
from labutils.launch.shell_words import MARK, is_dynamic, quote
from labutils.vendors.mindspore import TARGET

# Options that have a counterpart below, or whose work msrun does anyway.
_CARRIED_OPTIONS = {
    LauncherKind.TORCHRUN: "-m --module --standalone --use-env --nnodes --nproc-per-node "
    "--node-rank --master-addr --master-port --rdzv-endpoint --log-dir",
    LauncherKind.MPIRUN: "n np c N npernode ppn perhost H host hosts x genv env",
    LauncherKind.ACCELERATE: "-m --module --multi-gpu --num-processes --num-machines "
    "--machine-rank --main-process-ip --main-process-port --gpu-ids --log-dir",
    LauncherKind.DEEPSPEED: "--module --num-gpus --num-accelerators --num-nodes --node-rank "
    "--master-addr --master-port -i --include --no-ssh --no-local-rank",
}
_PORT = r"\d+|\$\w+|\$\{[^{}]*\}"


@dataclass
class _MsrunOptions:
    """Each value is a word of the line, and may be dynamic."""

    workers: str
    local: str
    address: str | None
    port: str | None
    node: str | None = None
    logs: str | None = None
    devices: str | None = None


def _parse_count(value: str | None, what: str) -> int:
    if value is None or not re.fullmatch("[1-9][0-9]{0,6}", value):
        given = "does not say" if value is None else f"gives {quote(value)}"
        raise BadInput(f"msrun needs a fixed number of {what}, and the line {given}.")
    return int(value)


def _check_count(value: str | None, what: str) -> str:
    return value if value and is_dynamic(value) else str(_parse_count(value, what))


def _calculate(left: str, operator: str, right: str) -> str:
    """Multiply or divide two counts. If one is dynamic, the shell will work it out."""
    if right == "1":
        return left
    if is_dynamic(left + right):
        operands = [re.sub('^"(.*)"$', r"\1", quote(count)) for count in (left, right)]
        return f"{MARK}$(({operands[0]} {operator} {operands[1]}))"
    if operator == "*":
        return str(int(left) * int(right))
    if int(left) % int(right):
        raise BadInput(f"{left} processes do not divide among {right} nodes.")
    return str(int(left) // int(right))


def _split_endpoint(endpoint: str) -> tuple[str, str | None]:
    if not is_dynamic(endpoint):
        found = re.fullmatch(r"(.+):(\d+)", endpoint)
        return (found[1], found[2]) if found else (endpoint, None)
    typed = quote(endpoint)
    if found := re.fullmatch(f'"([^"]+):({_PORT})"', typed):
        return f'{MARK}"{found[1]}"', f'{MARK}"{found[2]}"'
    if found := re.fullmatch(f'(.+):({_PORT}|"(?:{_PORT})")', typed):
        return MARK + found[1], MARK + found[2]
    raise BadInput(
        f"msrun takes the address and the port apart, and {typed} is not known until the line "
        "runs. Write it as $ADDRESS:$PORT."
    )


def _read_torchrun(torchrun: Launcher, _: Mapping[str, str]) -> _MsrunOptions:
    given = torchrun.get("--nnodes") or "1"
    if same := re.fullmatch(r"(\d+):\1", given):
        given = same[1]
    nodes = _check_count(given, "nodes")
    local = _check_count(torchrun.get("--nproc-per-node") or "1", "processes on a node")
    address, port = torchrun.get("--master-addr"), torchrun.get("--master-port")
    if endpoint := torchrun.get("--rdzv-endpoint"):
        address, port = _split_endpoint(endpoint)
    node, logs = torchrun.get("--node-rank"), torchrun.get("--log-dir")
    if node is None and nodes != "1" and torchrun.get("--rdzv-backend") in (None, "static"):
        node = "0"  # torchrun's default
    return _MsrunOptions(_calculate(local, "*", nodes), local, address, port, node, logs)


def _read_mpirun(mpirun: Launcher, seen: Mapping[str, str]) -> _MsrunOptions:
    slots: Counter[str] = Counter()
    hosts = mpirun.get("H", "host", "hosts") or ""
    hostfile = is_dynamic(hosts) or mpirun.get("hostfile", "machinefile", "f")
    for host in [] if is_dynamic(hosts) else filter(None, hosts.split(",")):
        name, _, count = host.partition(":")
        slots[name] += _parse_count(count or "1", f"slots on {name}")
    total, each = mpirun.get("n", "np", "c"), mpirun.get("N", "npernode", "ppn", "perhost")
    if mapped := re.match(r"ppr:(\d+):node", mpirun.get("map-by") or ""):
        each = mapped[1]
    if total is None and slots and each:
        total = _calculate(_check_count(each, "processes on a node"), "*", str(len(slots)))
    elif total is None and slots:
        total = str(slots.total())
    workers = _check_count(total or (None if hostfile else each), "processes (-n)")
    if each is None and not hostfile and len(slots) <= 1:
        each = workers
    elif each is None and not hostfile and len(set(slots.values())) == 1:
        number = _parse_count(workers, "processes (-n)")
        each = str(min(number, max(slots.values()) if ":" in hosts else number // len(slots)))
    local = _check_count(each, "processes on a node (-N)")
    if not is_dynamic(workers + local) and int(workers) % int(local):
        raise BadInput(f"{workers} processes do not divide into nodes of {local}.")
    address = seen.get("MASTER_ADDR") or next(iter(slots), None)
    return _MsrunOptions(workers, local, address, seen.get("MASTER_PORT"))


def _count_devices(devices: str | None) -> str | None:
    ids = variables.parse_visible_ids(devices or "")
    return str(len(set(ids))) if ids else None


def _read_accelerate(accelerate: Launcher, seen: Mapping[str, str]) -> _MsrunOptions:
    devices = None if accelerate.get("--gpu-ids") == "all" else accelerate.get("--gpu-ids")
    nodes = _check_count(accelerate.get("--num-machines") or "1", "nodes")
    total = accelerate.get("--num-processes")
    if total is None and nodes == "1" and accelerate.get("--config-file") is None:
        total = _count_devices(devices or seen.get(variables.VISIBLE))
    workers = _check_count(total, "processes (--num_processes)")
    address, port = accelerate.get("--main-process-ip"), accelerate.get("--main-process-port")
    node, logs = accelerate.get("--machine-rank"), accelerate.get("--log-dir")
    return _MsrunOptions(
        workers, _calculate(workers, "/", nodes), address, port, node, logs, devices
    )


def _read_deepspeed(deepspeed: Launcher, seen: Mapping[str, str]) -> _MsrunOptions:
    included = deepspeed.get("-i", "--include")
    devices = included.removeprefix("localhost:") if included else None
    if deepspeed.get("-e", "--exclude") or (included and not _count_devices(devices)):
        raise BadInput("msrun cannot choose among hosts. Give --num_nodes and --num_gpus.")
    one_node = None if deepspeed.get("-H", "--hostfile") else "1"
    nodes = _check_count(deepspeed.get("--num-nodes") or one_node, "nodes (--num_nodes)")
    each = deepspeed.get("--num-gpus", "--num-accelerators")
    if each is None and one_node:
        each = _count_devices(devices or seen.get(variables.VISIBLE))
    local = _check_count(each, "processes on a node (--num_gpus)")
    address, port = deepspeed.get("--master-addr"), deepspeed.get("--master-port")
    node = deepspeed.get("--node-rank")
    return _MsrunOptions(_calculate(local, "*", nodes), local, address, port, node, devices=devices)


_READERS = {
    LauncherKind.TORCHRUN: _read_torchrun,
    LauncherKind.MPIRUN: _read_mpirun,
    LauncherKind.ACCELERATE: _read_accelerate,
    LauncherKind.DEEPSPEED: _read_deepspeed,
}


def _adapt_program(line: LaunchLine, launcher: Launcher) -> list[str]:
    """msrun takes a script, or `python` or `python3` with whatever they take."""
    first, *rest = line.program
    if launcher.get("-m", "--module") is not None:
        return ["python", "-m", *line.program]
    if is_python(first):
        if first not in ("python", "python3"):
            line.notes.add(f"msrun runs the `python` on PATH, not {first}.")
        return [first if first == "python3" else "python", *rest]
    adds_python = launcher.kind != LauncherKind.MPIRUN and launcher.get("--no-python") is None
    if adds_python or get_program_name(first).endswith(".py"):
        return line.program
    raise BadInput(f"msrun starts Python scripts only, and this line starts {quote(first)}.")


def _build_msrun(job: _MsrunOptions, program: list[str]) -> list[str]:
    options = {
        "--worker_num": job.workers,
        "--local_worker_num": job.local,
        "--master_addr": job.address,
        "--master_port": None if job.port == "0" else job.port,
        "--node_rank": job.node,
        "--log_dir": job.logs,
        "--join": "True",
    }
    words = ["msrun"]
    for name, value in options.items():
        if value is not None:  # a shell expands ~ only at the start of a word
            words += [name, value] if value.startswith(MARK + "~") else [f"{name}={value}"]
    own = load_launch_facts(TARGET.name).launcher_options.split()
    # argparse refuses a word that could be short for two of its options, wherever it stands.
    if any(sum(o.startswith(w.split("=")[0]) for o in own) > 1 for w in program if w[:1] == "-"):
        words.append("--")
    return words


def _add_notes(line: LaunchLine, launcher: Launcher, job: _MsrunOptions) -> None:
    if job.workers != job.local:
        if job.address is None:
            raise BadInput(
                "msrun needs the first node's address, and the line names none. Add it with the "
                "launcher's option, such as --master_addr, or for mpirun MASTER_ADDR=ADDRESS."
            )
        line.notes.add("Run it on every node, each with its own --node_rank, from 0.")
    if is_dynamic(job.workers + job.local):
        line.notes.add(
            "The number of ranks is not known until the line runs. msrun needs each count to be "
            "a plain number: not gpu, auto or a range."
        )
    seen = environment.get_rank_variables(line)
    for option in launcher.options:
        if option.name not in ["--", *_CARRIED_OPTIONS[launcher.kind].split()]:
            line.notes.add(f"Dropped {option}: msrun has no such option.")
        # Workers inherit the shell's variables, so one passed by name needs only its note.
        passed = environment.get_forwarded(launcher, option)
        by_name = [name for name in passed if name not in seen]
        environment.translate_variables(dict.fromkeys(by_name), TARGET.name, line.notes)
    line.notes.add(
        "--join=True makes msrun wait for its workers and report a failure. The script must be a "
        "MindSpore one that calls mindspore.communication.init()."
    )


def replace_launcher(line: LaunchLine) -> None:
    """Put msrun in the place of the launcher that starts the ranks, if the line has one."""
    found = line.find(*_READERS)
    if not found:
        if line.find(LauncherKind.SRUN):
            line.notes.add("srun is kept. For several ranks, have it start msrun on each node.")
        return
    launcher = found[0]
    if launcher is not line.launchers[-1]:
        kinds = f"{launcher.kind} and {line.launchers[-1].kind}"
        raise BadInput(f"msrun cannot replace {kinds} at once. Give one of them.")
    if launcher.unread:
        raise BadInput(
            f"msrun needs to know all of {launcher.kind}'s options, and cannot tell them from the "
            f"script at {quote(launcher.unread)}. Write that part out, or leave it out."
        )
    job = _READERS[launcher.kind](launcher, environment.get_rank_variables(line))
    _add_notes(line, launcher, job)
    outer = line.launchers[-2].variables if len(line.launchers) > 1 else line.variables
    outer |= environment.get_launcher_variables(launcher)
    if job.devices:
        outer[variables.VISIBLE] = job.devices
    line.program = _adapt_program(line, launcher)
    words = _build_msrun(job, line.program)
    line.launchers[-1] = Launcher(LauncherKind.REPLACEMENT, words, starts_script=True)


def make_supervised_command(*arguments: str) -> list[str]:
    """Return the command for `msrun` on this machine alone, on a free loopback port."""
    return [sys.executable, "-m", "labutils.vendors.mindspore.supervised_msrun", *arguments]
