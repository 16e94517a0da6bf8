"""The doctor's layers for Gaudi, from the runtime up."""

import re

from labutils.doctor.host import ask_status_tool
from labutils.doctor.layers import Health, LayerResult
from labutils.doctor.stack import CardChecker, check_pair, merge_pairs, parse_version
from labutils.doctor.status_table import parse_status_table

_USE_IMAGE = "Use Intel's image (vault.habana.ai/gaudi-docker/...), or run habanalabs-installer.sh."


class GaudiChecker(CardChecker):
    def check_plugin(self) -> LayerResult:
        return self.check_package(f"{_USE_IMAGE} The plugin is not on PyPI.")

    def check_runtime(self) -> LayerResult:
        kernels = self.machine.variables.get("GC_KERNEL_PATH", "")
        if not self.machine.glob("/usr/lib/habanalabs/*.so*") and not kernels:
            detail = "no Gaudi software in /usr/lib/habanalabs"
            if self.machine.in_container and self.torch.cuda:
                detail += ": this is a CUDA image"
            return LayerResult(self.status_if_missing, detail, _USE_IMAGE)
        if not any(self.machine.exists(path) for path in re.split("[:,]", kernels) if path):
            fix = "Set GC_KERNEL_PATH to /usr/lib/habanalabs/libtpc_kernels.so."
            return LayerResult(Health.WARNING, "GC_KERNEL_PATH names no library of kernels", fix)
        return LayerResult(Health.OK, "the Gaudi software is installed")

    def check_build(self) -> LayerResult:
        fix = "Reinstall from Intel's image or installer. Add later packages with --no-deps."
        if self.torch.cuda or self.torch.hip:
            detail = f"{self.torch}; Gaudi needs Intel's build or a CPU build"
            return LayerResult(self.status_if_missing, detail, fix)
        stock = self.torch.version and not re.search(r"\+(hpu|git)", self.torch.version)
        if stock and self.machine.variables.get("PT_HPU_LAZY_MODE") == "1":
            fix = "Run `export PT_HPU_LAZY_MODE=0`, or install Intel's build of torch."
            detail = f"{self.torch}; lazy mode needs Intel's build"
            return LayerResult(self.status_if_missing, detail, fix)
        return super().check_build()

    def check_pairs(self) -> LayerResult:
        release = self.release
        folder = self.machine.find_package(self.package)
        if folder is None:
            return LayerResult(Health.ABSENT, "there is no plugin to compare")
        pairs = [check_pair(self.facts.versions["gaudi_torch"], release, self.torch.version)]
        # The plugin itself refuses any other major.minor than the one in this file.
        built = parse_version(self.machine.read(folder / "torch/required_version.txt"), 2)
        if built and self.torch.version and built != parse_version(self.torch.version, 2):
            wanted = ".".join(map(str, built))
            detail = f"the plugin was built for torch {wanted}, and this is {self.torch.version}"
            fix = f"Reinstall Intel's torch {wanted}. Add later packages with --no-deps."
            pairs.append(LayerResult(Health.FAILED, detail, fix))
        driver = self.host.driver
        if release and driver and parse_version(release, 2) != parse_version(driver, 2):
            detail = f"no table lists Gaudi software {release} on driver {driver}"
            fix = "If the card does not work, use the image that has the driver's release."
            pairs.append(LayerResult(Health.UNKNOWN, detail, fix))
        return merge_pairs(pairs)

    def check_visibility(self) -> LayerResult:
        chosen = "HLS_MODULE_ID" in self.machine.variables  # it wins over the list
        variable = "HLS_MODULE_ID" if chosen else "HABANA_VISIBLE_MODULES"
        ids = [part.strip() for part in self.machine.variables.get(variable, "").split(",")]
        problem, bad = None, [i for i in ids if not i.isdecimal()]
        if bad:
            problem = "is not a list of module ids"
        elif answer := ask_status_tool(self.machine, self.card, self.facts.queries["modules"]):
            table = parse_status_table(answer.output)
            devices = table.devices if table else []
            modules = [str(d.module_id) for d in devices if d.module_id is not None]
            if modules and (bad := [i for i in ids if i not in modules]):
                problem = (
                    f"names a module that is not here; the ids are {','.join(sorted(modules))}"
                )
        fix = "take module ids, not indices, from `hl-smi -Q index,module_id -f csv`"
        return self.report_visibility(variable, problem, ids[0] in bad, fix)


CHECKER = GaudiChecker
