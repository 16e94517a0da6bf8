# What the Gaudi software's statuses mean, in our words, under the rule of errors.yaml that says
# what to do. explain/rules.py describes the fields.

synapse:
  title: Status
  source: "HabanaAI/gaudi-pytorch-bridge: the names of synStatus in synapse_common_types.h"
  pattern: 'synstatus[ =]{1,3}(\d{1,2})\b'
  rules:
    gaudi-busy:
      8: no device was found
      16: too few devices were found
      22: the device is busy
    gaudi-acquired:
      20: the device is already acquired
    gaudi-memory:
      4: the device's memory is used up
      14: device memory could not be allocated
    gaudi-host-memory:
      3: the host's memory is used up
    gaudi-collective:
      40: HCCL failed
    gaudi-reset:
      17: the device was reset
      31: the Gaudi software has shut itself down
      42: the time ran out
    gaudi-bridge:
      1: an argument is not valid
      7: a command could not be submitted
      9: the device is of another type than was asked for
      18: the call is not supported
      23: all resources are taken
      24: the service is not available
      25: a tensor's dimensions are not valid
      27: a resource is used up
      28: the Gaudi software is not initialised
      32: an assertion failed on the device
      37: the work could not be submitted
      39: a tensor's properties are not valid
