# What CANN's and HCCL's numeric codes mean, in our words, under the rule of errors.yaml that
# says what to do. explain/rules.py describes the fields.

cann:
  title: CANN's code
  source: >-
    torch-npu 2.13: NPUErrorCodes.h and rt_error_codes.h; hicann/ops-nn: the list of aclnn's
    return codes
  pattern: '(?:code|result|failed|ret|err(?:or|no)|status)(?: is|\s?[:=])?\s{0,3}\[?(\d{6})(?!\d|\.\d)'
  rules:
    ascend-memory:
      200000: memory could not be allocated
      207001: device memory could not be allocated
      207005: memory could not be allocated
      207018: the device's memory is used up
    ascend-streams:
      207007: no events are left
      207008: no streams are left
      207009: no notify resources are left
      207010: no model resources are left
      207011: a resource inside the runtime is used up
      207012: there are too many queues
      507002: a stream holds as many tasks as it can
      507032: too many programs are registered
      507037: the runtime could not get a resource of its own
    ascend-capture:
      107024: a dependency cannot be captured
      107025: a stream that the capture used was not joined to the first stream again
      107026: the call is not allowed on a graph that is being captured
      107027: a stream was synchronised or queried while a graph was being captured on it
      107028: the call is not allowed on an event that is being captured
      107029: the call needs a stream that is being captured, and this one is not
      107030: the call is not allowed during a capture
      107031: the capture would depend on the default stream
      107032: two streams that depend on each other began a capture together
      107036: the capture began on another stream
      107038: the capture began in another thread
      107041: the call would have to wait for the device during a capture
      107046: a part of the graph is still being captured
      507903: an earlier error made the capture invalid
    ascend-device-id:
      107001: the device id is not valid
      200002: the device is not valid
    ascend-no-context:
      107002: this thread has no context
      107003: the stream belongs to another context
      107004: the model belongs to another context
      507031: a label belongs to another context
    ascend-no-device:
      207004: no device is available
      207006: this user may not do that
      507008: the chip's type could not be read
      507899: the driver had an internal error
    ascend-start:
      500004: the driver had an internal error
      507033: the device could not be started
      507901: the link between the host and the device was lost
    ascend-driver-old:
      207000: the runtime does not support this feature
    cann-not-sourced:
      100039: the stub libraries are on the library path, in place of the real ones
      148049: ASCEND_OPP_PATH is unset or wrong
      561107: ASCEND_OPP_PATH is unset
    cann-numpy-2: &internal
      500001: ACL had an internal error
    cann-init: *internal
    cann-operator-package:
      561003: the operator's kernel was not found
      561108: the list of prebuilt kernels could not be loaded
      561112: the package of prebuilt kernels was not found
    ascend-dtype:
      100026: the dtype is not supported
    ascend-unsupported:
      100024: the operator was not found
      148050: the operator does not take dynamic shapes
      148052: the JPEG decoder does not take this encoding
      200001: the interface does not support this function
      200006: the feature is not supported
      207019: this operator cannot be updated in a graph
      107045: the stream does not support this operation
      507009: this type of task is not supported
    ascend-arguments:
      100020: the operator's type does not match
      100021: the operator's inputs do not match
      100022: the operator's outputs do not match
      100023: the operator's attributes do not match
      100027: the tensor's format does not match
      161001: a required argument is null
      161002: an argument failed the operator's checks
      561001: the output's shape could not be worked out
      561002: the operator could not divide its work for these shapes (tiling)
    ascend-operator:
      361001: the operator's call into the runtime failed
      561000: the operator had an internal error
      561103: the operator could not be set up, as happens when no kernel fits its inputs
    ascend-overflow:
      207003: an operator overflowed on the AI core
      207016: an operator overflowed on the vector core
      207017: an operator overflowed
    ascend-kernel-fault:
      507011: a task of the model or graph failed
      507014: a kernel on the AI core ran out of time
      507015: a kernel on the AI core failed
      507016: a kernel on the AI core hit a trap
      507017: a kernel on the AI CPU ran out of time
      507018: a kernel on the AI CPU failed
      507034: a kernel on the vector core ran out of time
      507035: a kernel on the vector core failed
      507036: a kernel on the vector core hit a trap
      507042: a kernel on the AI core read out of bounds
      507043: a kernel on the AI core wrote out of bounds
      507044: a kernel on the vector core read out of bounds
      507045: a kernel on the vector core wrote out of bounds
      507049: a task on the device failed
      507050: a task on the device hit a trap
      507057: an access to another device's memory probably failed
    ascend-hardware:
      507010: the task scheduler stopped answering
      507013: a DMA transfer failed
      507053: the device's memory had a fault
      507054: the HBM had an error of several bits, which ECC cannot correct
      507055: the device's memory probably had a fault
      507056: a link between devices failed
      507914: a network port failed
    ascend-timeout:
      107019: the wait for a task ran out of time
      107020: a task ran out of time
      207020: the driver ran out of time
      507046: the stream's tasks did not finish in time
      507047: an event did not complete in time
    hccl-wait:
      507048: a task on the device ran out of time
      507915: the collectives' unit ran out of time
    hccl-failed:
      507904: a collective failed again when it was retried
      507916: the collectives' unit failed
    ascend-graph:
      500002: the graph engine failed
      107040: a graph could not be updated
    cann-file:
      100003: a file is not valid
      100004: &cannot_write a file could not be written
      100005: a file has the wrong size
      100006: a file could not be parsed
      100007: a file lacks a setting
      100008: a file has a wrong setting
      107009: a file could not be opened
      107010: *cannot_write
      300000: the storage is full
    cann-offline-model:
      100011: the model's id is not valid
      100012: the model could not be deserialised
      100013: the model could not be parsed
      100014: the model could not be read
      100015: the model has the wrong size
      100016: the model lacks an attribute
      100017: the inputs do not match the model
      100018: the outputs do not match the model
      100019: the model does not take dynamic shapes
      100025: the model of one operator could not be loaded
      100038: the model has no static AIPP settings
    cann-profiler:
      100009: the settings for dumping are wrong
      100010: the profiler's settings are wrong
      100042: a profiler is already running
      100043: the profiler was not initialised
      100044: a dump is already running
      100045: dumping was not initialised
      148046: the profiler already follows this model
      148047: two ways of profiling were mixed
      200007: these profiler settings are not supported
      500005: &profiler_failed the profiler failed
      507021: *profiler_failed
    cann-misuse:
      100000: &bad_argument an argument is not valid
      107000: *bad_argument
      100001: ACL was not initialised
      100002: ACL was initialised twice
      100037: ACL was shut down twice
      100028: the operator has no registered selector
      100029: the operator has no registered kernel
      100030: the operator's selector was registered twice
      100031: the operator's kernel was registered twice
      100032: the queue's id is not valid
      100033: a stream was subscribed twice
      100034: the stream is not subscribed
      100035: the thread is not subscribed
      100036: no callback came in time
      100040: &no_group no group is set
      107013: *no_group
      100041: &unknown_group that group was not created
      107014: *unknown_group
      148048: the settings of the operator cache's ageing are wrong
      148051: a resource is still in use
      200003: &unaligned an address is not aligned
      107008: *unaligned
      200004: the stream or context is the wrong one
      200005: &bad_handle a handle is not valid, or was destroyed
      107017: *bad_handle
      107005: the stream is not bound to the model
      107006: an event has no valid time stamp
      107007: two events' time stamps are in the wrong order
      107011: the stream is subscribed twice, or not at all
      107012: the thread is subscribed twice, or not at all
      107015: the callback's stream is not registered with a thread
      107016: the type of memory is not valid
      107018: the wrong type of memory was asked for
      107021: a system option was never set
      107037: the model is still running
      107039: an array is too small
      107042: a symbol was not found
      107043: a device symbol is not valid
      107044: a device function is not valid
      207013: the queue is empty
      207014: the queue is full
      207015: the queue was initialised twice
      507027: a kernel is not registered
      507028: a kernel was registered twice
      507038: the die mode cannot be changed
      507039: a die cannot be chosen in single-die mode
      507040: the die's id is wrong
      507041: the die mode is not set
      507910: the host memory is already registered
      507911: the host memory is not registered
    ascend-call:
      107022: the device's tasks are being aborted
      107023: the stream is being aborted
      207002: memory could not be freed
      500000: there was an unknown internal error
      500003: the runtime had an internal error
      507000: the runtime had an internal error on the host
      507001: the device's task scheduler had an internal error
      507003: the stream has no tasks
      507004: the stream has tasks left
      507005: the AI CPU reached the end of its data
      507006: an event is not complete
      507007: a context could not be released
      507012: the task scheduler's report did not come
      507019: the AI CPU did not answer after a dump
      507020: the AI CPU did not answer after running a model
      507022: communication between processes failed
      507023: the model has exited
      507024: the operator is being unregistered
      507025: the ring buffer is not initialised
      507026: the ring buffer is empty
      507029: debugging could not be switched on
      507030: debugging could not be switched off
      507051: a message could not be sent to a queue
      507052: data could not be copied to a queue
      507900: the AI CPU had an internal error
      507902: the AI CPU did not confirm loading its information

hccl:
  title: HCCL's code
  source: "torch-npu 2.13: NPUErrorCodes.h"
  pattern: 'hccl function error[^\n]{0,300}?error code is (\d{1,2})\b'
  rules:
    ascend-memory:
      24: memory is used up
    ascend-unsupported:
      5: the feature is not supported
    hccl-connect:
      9: the time ran out
    hccl-network:
      11: a TCP connection failed
      12: a RoCE connection failed
      13: a TCP transfer failed
      14: a RoCE transfer failed
      19: a call to the network failed
      21: the network card reported a failed transfer
    hccl-failed:
      1: an argument is wrong
      2: a pointer is null
      3: there was a memory error
      4: there was an internal error
      6: a resource was not found
      7: a resource, such as a port, is not available
      8: a system call failed
      10: a file could not be opened
      15: a call to the runtime failed
      16: a call to the driver failed
      17: a call to the profiler failed
      18: a call to CCE failed
      20: the call should be tried again
      22: the communicator is suspended
      23: the call may not be retried
