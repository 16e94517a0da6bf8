"""All that the diagnosis may ask of a machine. Nothing here changes it."""

import contextlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from functools import cached_property
from importlib import machinery, metadata
from pathlib import Path

from labutils.doctor import privacy
from labutils.system import children


class Machine:
    def __init__(
        self,
        root: Path = Path("/"),
        variables: Mapping[str, str] | None = None,
        path: Sequence[str] | None = None,
    ) -> None:
        self.root = root
        self.variables = dict(os.environ if variables is None else variables)
        self.path = list(sys.path if path is None else path)
        """Where Python looks for packages."""

    def resolve(self, path: str) -> Path:
        return self.root / path.lstrip("/")

    def glob(self, pattern: str) -> list[str]:
        try:
            found = sorted(self.root.glob(pattern.lstrip("/")))
        except (OSError, ValueError):
            return []
        return [f"/{path.relative_to(self.root).as_posix()}" for path in found]

    def exists(self, path: str) -> bool:
        return os.path.exists(self.resolve(path))

    def read(self, path: str | Path) -> str:
        """Return a small file's text, or nothing. A `Path` is not taken under the root."""
        try:
            with open(path if isinstance(path, Path) else self.resolve(path), "rb") as file:
                return file.read(1 << 16).decode(errors="replace").strip()
        except OSError:
            return ""

    def may_open(self, node: str) -> bool:
        # Asked, not tried: to open a Gaudi's node is to take the card.
        return os.access(self.resolve(node), os.R_OK | os.W_OK)

    def has_library(self, name: str, usual: Sequence[str] = ()) -> bool:
        """Whether a shared library is on LD_LIBRARY_PATH, or in one of its usual folders."""
        folders = [*self.variables.get("LD_LIBRARY_PATH", "").split(":"), *usual]
        return any(self.exists(f"{folder}/{name}") for folder in folders if folder)

    @cached_property
    def in_container(self) -> bool:
        names = ("KUBERNETES_SERVICE_HOST", "APPTAINER_CONTAINER", "SINGULARITY_CONTAINER")
        return (
            any(map(self.exists, ("/.dockerenv", "/run/.containerenv")))
            or any(name in self.variables for name in (*names, "container"))
            or bool(re.search("docker|kubepods|libpod", self.read("/proc/1/cgroup")))
        )

    def find_package(self, name: str) -> Path | None:
        """Return a package's folder or file, without importing it. Never a rehearsal's stand-in."""
        spec = machinery.PathFinder.find_spec(name, self.path)
        places = [*(spec.submodule_search_locations or [spec.origin or ""])] if spec else []
        return Path(places[0]) if places else None

    def find_version(self, distribution: str) -> str | None:
        wanted = metadata.DistributionFinder.Context(name=distribution, path=self.path)
        for found in metadata.MetadataPathFinder().find_distributions(wanted):
            with contextlib.suppress(OSError, KeyError, TypeError, ValueError):
                return found.version
        return None

    def is_installed(self, name: str) -> bool:
        # An editable one has no folder.
        return bool(self.find_package(name) or self.find_version(name))

    def find_tool(self, name: str) -> str | None:
        found = shutil.which(name, path=self.variables.get("PATH", ""))
        return found and os.path.abspath(found)

    def quote(self, text: str) -> str:
        """Make text that is not ours fit for a bug report."""
        return privacy.quote(text, self.variables)

    def run(
        self, command: Sequence[str], timeout: float, variables: Mapping[str, str] | None = None
    ) -> children.Finished:
        settings = {**self.variables, **(variables or {})}
        for name in ("PYTHONPATH", "LD_LIBRARY_PATH", "PATH"):  # the child starts elsewhere
            if settings.get(name):
                places = filter(None, settings[name].split(os.pathsep))
                settings[name] = os.pathsep.join(map(os.path.abspath, places))
        # Vendors' runtimes leave files where they run.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            try:
                return children.run(
                    command, timeout=timeout, variables=settings, inherit=False, folder=Path(folder)
                )
            except OSError as error:
                return children.Finished(126, f"it cannot be started: {error.strerror}", False)
