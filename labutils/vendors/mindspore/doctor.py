"""The doctor's layers for MindSpore, from the runtime up."""

from labutils import targets
from labutils.doctor.facts import VersionPairs
from labutils.doctor.host import HostReport
from labutils.doctor.layers import Health, LayerResult
from labutils.doctor.machine import Machine
from labutils.doctor.stack import check_pair, merge_pairs, parse_version
from labutils.vendors.ascend.doctor import AscendChecker


class MindSporeChecker(AscendChecker):
    def __init__(self, stack: targets.Target, machine: Machine, host: HostReport) -> None:
        super().__init__(stack, machine, host)
        self.title, self.package = "MindSpore on Ascend", "mindspore"
        self.versions = stack.load_facts("doctor", dict[str, VersionPairs])

    @property
    def status_if_missing(self) -> Health:
        # MindSpore runs on the CPU without CANN.
        return Health.FAILED if self.host.signs else Health.ABSENT

    def check_plugin(self) -> LayerResult:
        return LayerResult(Health.UNKNOWN, "MindSpore's own Ascend plugin was not tried")

    def check_build(self) -> LayerResult:
        if self.machine.is_installed("mindspore"):
            return LayerResult(Health.OK, f"MindSpore {self.release or 'of unknown release'}")
        fix = "`pip install mindspore 'numpy<2'`, on Python 3.12 or older."
        return self.report_missing_package(fix)

    def check_pairs(self) -> LayerResult:
        if not self.release:
            return LayerResult(Health.ABSENT, "there is no MindSpore to pair")
        pairs = [check_pair(self.versions["mindspore_cann"], self.release, self.cann_version)]
        numpy = self.machine.find_version("numpy") or ""
        if parse_version(numpy, 1) >= (2,):
            release = ".".join(map(str, parse_version(self.release, 2)))
            known = release in self.versions["mindspore_numpy"].pairs
            detail = f"MindSpore {self.release} is built for NumPy 1, and this is NumPy {numpy}"
            unlisted = f"no table lists MindSpore {self.release} with NumPy {numpy}"
            status, detail = (Health.FAILED, detail) if known else (Health.UNKNOWN, unlisted)
            pairs.append(LayerResult(status, detail, "`pip install 'numpy<2'`"))
        return merge_pairs(pairs)


CHECKER = MindSporeChecker
