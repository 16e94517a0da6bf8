"""The doctor's layers for MindSpore, from the runtime up."""

from labutils.doctor.facts import VersionPairs
from labutils.doctor.layers import Health, LayerResult
from labutils.doctor.stack import check_pair, merge_pairs, parse_version
from labutils.vendors.ascend.doctor import AscendChecker
from labutils.vendors.mindspore import TARGET


class MindSporeChecker(AscendChecker):
    def check_plugin(self) -> LayerResult:
        return LayerResult(Health.UNKNOWN, "MindSpore's own Ascend plugin was not tried")

    def check_build(self) -> LayerResult:
        fix = "`pip install mindspore 'numpy<2'`, on Python 3.12 or older."
        return self.check_package(fix, f"MindSpore {self.release or 'of unknown release'}")

    def check_pairs(self) -> LayerResult:
        if not self.release:
            return LayerResult(Health.ABSENT, "there is no MindSpore to pair")
        versions = TARGET.load_facts("doctor", dict[str, VersionPairs])
        pairs = [check_pair(versions["mindspore_cann"], self.release, self.cann_version)]
        numpy = self.machine.find_version("numpy") or ""
        if parse_version(numpy, 1) >= (2,):
            release = ".".join(map(str, parse_version(self.release, 2)))
            known = release in versions["mindspore_numpy"].pairs
            detail = f"MindSpore {self.release} is built for NumPy 1, and this is NumPy {numpy}"
            unlisted = f"no table lists MindSpore {self.release} with NumPy {numpy}"
            status, detail = (Health.FAILED, detail) if known else (Health.UNKNOWN, unlisted)
            pairs.append(LayerResult(status, detail, "`pip install 'numpy<2'`"))
        return merge_pairs(pairs)


CHECKER = MindSporeChecker
