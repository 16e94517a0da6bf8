cards_in:
  - [✓, 'f = lambda slots: [n for v, d in slots for n in ["hpu"] * (v == "1da3" and d[0] == "1") + ["npu"] * (v == "19e5" and d[0] == "d")]']
  - [✗ Goya, 'f = lambda slots: {"hpu" if v == "1da3" else "npu" for v, d in slots if v == "1da3" or d[0] == "d"}']
  - [✗ That id is in the table, 'f = lambda slots: {n for p, n in {("1da3", "1020"): "hpu", ("1da3", "1060"): "hpu", ("19e5", "d802"): "npu", ("19e5", "d803"): "npu"}.items() if p in slots}']
  - [✗ Both ids, 'f = lambda slots: {"npu" if d[0] == "d" else "hpu" for v, d in slots if v in ("1da3", "19e5") and d[0] in "1d"}']
ascend_flags:
  - - ✓
    - |
      def f(chips):
          for name in [*(f"davinci{c}" for c in chips), "davinci_manager", "devmm_svm", "hisi_hdc"]:
              yield from ("--device", f"/dev/{name}")
          yield "-v/usr/local/Ascend/driver:/usr/local/Ascend/driver"
  - - ✗ do not need
    - |
      D = "/usr/local/Ascend/driver"
      f = lambda chips: "".join(f"--device=/dev/davinci{c}" for c in [*chips, "_manager"]) + (
          f" --device /dev/devmm_svm --device /dev/hisi_hdc -v {D}:{D}")
  - - ✗ count from 0
    - |
      def f(chips):
          ids = ",".join(map(str, chips))
          return f"--runtime=ascend -e ASCEND_VISIBLE_DEVICES={ids} -e ASCEND_RT_VISIBLE_DEVICES={ids}"
  - [✗ every device, 'f = lambda chips: ["-v", "/dev:/dev"]']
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
          cards = [n for n, t in report["targets"].items() if t["state"] == "usable"]
          cards = [n for n in cards if n not in ("cpu", "mindspore")]
          if not cards:
              raise RuntimeError
          return cards[-1]
  - - ✗ should raise a RuntimeError
    - |
      def f(report):
          for name in ("hpu", "npu", "cuda"):
              if report["targets"][name]["state"] not in ("absent", "busy"):
                  return name
          raise RuntimeError
  - - ✗ A card is usable
    - |
      def f(report):
          for name in ("hpu", "npu", "cuda"):
              if report["targets"][name]["usable"]:
                  return name
              if report["targets"][name]["state"] == "busy":
                  break
          raise RuntimeError
  - [✗ should raise a RuntimeError, 'f = lambda r: next((n for n in ("hpu", "npu", "cuda") if r["targets"][n]["usable"]), None)']
