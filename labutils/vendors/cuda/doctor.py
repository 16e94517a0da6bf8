"""The doctor's layers for CUDA, from the runtime up."""

import re

from labutils.doctor.layers import Health, LayerResult
from labutils.doctor.stack import CardChecker, parse_version
from labutils.rehearsal import settings


class CudaChecker(CardChecker):
    def check_plugin(self) -> LayerResult:
        return LayerResult(Health.OK, "none is needed: CUDA is built into torch")

    def check_runtime(self) -> LayerResult:
        if self.torch.cuda:
            return LayerResult(Health.OK, f"CUDA {self.torch.cuda}, which comes with torch")
        return LayerResult(Health.ABSENT, "it comes with a CUDA build of torch")

    def check_build(self) -> LayerResult:
        if self.torch.version and not self.torch.cuda:
            fix = "Install a CUDA build of torch. See pytorch.org/get-started/locally."
            return LayerResult(self.status_if_missing, str(self.torch), fix)
        return super().check_build()

    def check_visibility(self) -> LayerResult:
        variable = "CUDA_VISIBLE_DEVICES"
        ids = [part.strip() for part in self.machine.variables.get(variable, "").split(",")]
        beyond = [i for i in ids if i.isdecimal() and 0 < self.host.chips <= int(i[:9])]
        bad = [i for i in ids if not re.match(r"\d|GPU-|MIG-", i)] + beyond
        problem = None
        if ids[0] in bad:
            rehearsing = self.machine.variables.get(settings.TARGET)
            problem = "hides every GPU" + (", as a rehearsal does" if rehearsing else "")
        elif any(bad):
            problem = "names a GPU that is not there, which hides the rest of the list"
        fix = "list ids that nvidia-smi shows"
        return self.report_visibility(variable, problem, ids[0] in bad, fix)

    def check_pairs(self) -> LayerResult:
        cuda, driver = self.torch.cuda, self.host.driver
        if not cuda or not driver:
            detail = f"there is no {'driver' if cuda else 'CUDA build'} to compare"
            return LayerResult(Health.UNKNOWN, detail)
        pair = f"CUDA {cuda} on driver {driver}"
        oldest = self.facts.versions["cuda_driver"].pairs.get(cuda.partition(".")[0])
        if oldest is None or not parse_version(driver, 1):
            return LayerResult(Health.UNKNOWN, f"no table lists {pair}")
        if parse_version(driver, 1) >= parse_version(oldest[0], 1):
            return LayerResult(Health.OK, pair)
        fix = "Update the host's driver, or install a torch that was built for an older CUDA."
        return LayerResult(Health.FAILED, f"{pair}: it needs driver {oldest[0]} or newer", fix)


CHECKER = CudaChecker
