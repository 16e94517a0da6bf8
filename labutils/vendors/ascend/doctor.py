"""The doctor's layers for Ascend, from the runtime up."""

import glob
import math
import re

from labutils.doctor.layers import Health, LayerResult
from labutils.doctor.stack import CardChecker, check_pair, merge_pairs, parse_version
from labutils.vendors.ascend import variables


class AscendChecker(CardChecker):
    def check_plugin(self) -> LayerResult:
        release = (self.torch.version or "").partition("+")[0]
        fix = (
            f"Install torch-npu {release or 'X.Y.Z'}, in the .postN release that matches your CANN."
        )
        return self.check_package(fix)

    @property
    def cann_version(self) -> str | None:
        home = glob.escape(self.machine.variables.get("ASCEND_HOME_PATH", ""))
        for pattern in self.facts.runtime.version_files if home else ():
            for path in self.machine.glob(f"{home}/{pattern}"):
                if found := re.search(r"(?mi)^version=([\w.-]+)", self.machine.read(path)):
                    return found[1]
        return None

    def check_runtime(self) -> LayerResult:
        machine, facts = self.machine, self.facts.runtime
        home = machine.variables.get("ASCEND_HOME_PATH", "")
        operators = machine.variables.get("ASCEND_OPP_PATH", "")
        user = machine.variables.get("HOME", "/root")
        scripts = [s for s in facts.set_env if machine.exists(s.replace("~", user))]
        source = f"`source {(scripts or facts.set_env)[0]}`, before Python or Jupyter starts."
        if not home and not scripts:
            fix = f"Install CANN's toolkit and operator package, then run {source}"
            detail = "CANN was not found: no ASCEND_HOME_PATH"
            return LayerResult(self.status_if_missing, detail, fix)
        for broken, detail in (
            (not home, "CANN is installed, but set_env.sh was not sourced"),
            (not machine.exists(home), "ASCEND_HOME_PATH names a folder that does not exist"),
            (not operators or not machine.exists(operators), "ASCEND_OPP_PATH names no folder"),
            (not machine.has_library("libascendcl.so"), "CANN is not on LD_LIBRARY_PATH"),
        ):
            if broken:
                return LayerResult(self.status_if_missing, detail, f"Run {source}")
        cann = f"CANN {self.cann_version or 'of unknown release'}"
        if not machine.glob(f"{glob.escape(operators)}/{facts.kernels}/*"):
            fix = (
                "Install your chip's operator package, such as Ascend-cann-910b-ops "
                "(before CANN 8.5, Ascend-cann-kernels-910b)."
            )
            return LayerResult(self.status_if_missing, f"{cann}, without its operator package", fix)
        return LayerResult(Health.OK, f"{cann}, set up, with an operator package")

    def _format_torch_fix(self) -> str:
        release = ".".join(map(str, parse_version(self.release or self.torch.version or "", 3)))
        return f"Install the CPU build of torch {release}. Add later packages with --no-deps."

    def check_build(self) -> LayerResult:
        if self.torch.cuda or self.torch.hip:
            detail = f"{self.torch}; Ascend needs a CPU build"
            return LayerResult(self.status_if_missing, detail, self._format_torch_fix())
        return super().check_build()

    def check_pairs(self) -> LayerResult:
        plugin, torch = self.release, self.torch.version
        if not self.machine.is_installed(self.package):
            return LayerResult(Health.ABSENT, "there is no plugin to compare")
        pairs = [check_pair(self.facts.versions["torch_npu_cann"], plugin, self.cann_version)]
        if plugin and torch and parse_version(plugin, 3) != parse_version(torch, 3):
            close = parse_version(plugin, 2) == parse_version(torch, 2)
            detail = f"torch-npu {plugin} needs the torch of the same release, not {torch}"
            status = Health.WARNING if close else Health.FAILED
            pairs.append(LayerResult(status, detail, self._format_torch_fix()))
        return merge_pairs(pairs)

    def check_visibility(self) -> LayerResult:
        value = self.machine.variables.get(variables.VISIBLE, "")
        count, problem = variables.count_visible(value, self.host.chips or math.inf)
        fix = "list ids from 0, in ascending order, with no spaces"
        return self.report_visibility(variables.VISIBLE, problem, count == 0, fix)


CHECKER = AscendChecker
