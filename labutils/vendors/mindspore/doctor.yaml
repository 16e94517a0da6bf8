# What `labutils doctor` knows of MindSpore. The layers below it are the Ascend's.

# Releases that their makers list together. A pair that is absent is unknown, not wrong.
# A release stands for those under it: "8.5" covers 8.5.0. A .postN release needs its own row.
mindspore_cann:
  of: [MindSpore, CANN]
  source: >-
    mindspore.cn: the installation pages of MindSpore 2.2 and of MindSpore Transformers r1.7.0 and
    r1.9.0, and the installation FAQ; for 2.10.0, the wheel's run_check/_check_version.py
  pairs:
    "2.2": ["7.0.0"]
    "2.3.0": ["8.0.RC2"]
    "2.4.0": ["8.0.RC3"]
    "2.4.10": ["8.0.0"]
    "2.6.0rc1": ["8.1.RC1"]
    "2.7.0": ["8.2.RC1"]
    "2.7.1": ["8.3.RC1"]
    "2.7.2": ["8.5.0"]
    "2.9.0": ["9.0.0"]
    "2.10.0": ["8.2", "8.3", "8.5", "9.0", "9.1"]
mindspore_numpy:
  of: [MindSpore, NumPy]
  source: "Run: MindSpore 2.10.0 on NumPy 2.4.6 fails at its first addition"
  pairs: {"2.10": ["1"]}
