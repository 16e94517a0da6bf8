cards_in:
  - [✓, 'f = lambda slots: [n for v, d in slots for n in ["hpu"] * (v == "1da3" and d[0] == "1") + ["npu"] * (v == "19e5" and d[0] == "d")]']
  - [✗ Goya, 'f = lambda slots: {"hpu" if v == "1da3" else "npu" for v, d in slots if v == "1da3" or d[0] == "d"}']
ascend_flags:
  - - ✓
    - |
      D = "/usr/local/Ascend/driver"
      def flags(chips, mount):
          names = ["davinci_manager", "devmm_svm", "hisi_hdc", *(f"davinci{c}" for c in chips)]
          return " ".join(f"--device /dev/{n}:/dev/{n}" for n in names) + " " + mount
      f = lambda chips: flags(chips, f"--mount type=bind,src={D},dst={D},readonly")
  - - ✓
    - |
      D = "/usr/local/Ascend/driver/lib64/"
      f = lambda chips: [f"--device=/dev/davinci{c}" for c in [*chips, "_manager"]] + [
          "--device", "/dev/devmm_svm", "--device", "/dev/hisi_hdc", f'--volume="{D}:{D}"']
  - - ✗ hides the image's own CANN
    - |
      f = lambda chips: [f"--device=/dev/davinci{c}" for c in [*chips, "_manager"]] + [
          "--device=/dev/devmm_svm --device=/dev/hisi_hdc -v /usr/local/Ascend:/usr/local/Ascend"]
  - [✓, 'f = lambda chips: ["--runtime=ascend", "-e", "ASCEND_VISIBLE_DEVICES=" + ",".join(map(str, chips))]']
  - - ✓
    - |
      D = "/usr/local/Ascend/driver"
      f = lambda chips: " \\\n".join([f"--device  /dev/davinci{c}" for c in [*chips, "_manager"]] + [
          "--device /dev/devmm_svm", "--device /dev/hisi_hdc", f"-v {D}:{D}"])
card_for_job:
  - - ✓
    - |
      def f(report):
          cards = [n for n, t in report["targets"].items() if t["state"] == "usable" and n != "cpu"]
          if not cards:
              raise RuntimeError
          return cards[-1]
  - [✗ should raise a RuntimeError, 'f = lambda r: next((n for n in ("hpu", "npu", "cuda") if r["targets"][n]["usable"]), None)']
