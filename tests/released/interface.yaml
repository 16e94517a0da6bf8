# The public interface of release 0e38eee. Change a line only with an upgrade step in CHANGELOG.md.
commands:
  check-card:
  - --target
  - --mode
  - --rules-only
  - --out
  doctor:
  - --require
  - --smi
  - --timeout
  - --json
  explain:
  - --all
  - --json
  lab: []
  launch:
  - --to
  - --json
  port:
  - --to
  - --out
  - --write
  profile:
  - --json
  rehearse:
  - --as
  - --nproc
  - --cards
  - --report
  report:
  - --out
  run:
  - --target
  - --mode
  - --lesson
  - -p
  - --parameter
  - --out
  scan:
  - --to
  - --json
course:
  start: (lesson, target=None, mode='auto')
parity:
  compare: (reference, candidate, *inputs, kwargs=None, gradients=False, loss=None, optimizer=None, steps=3,
    tolerance=None, names=None, device=None)
  copy_weights: (module, cell, *, names=None)
  save_reference: (path, module, *inputs, kwargs=None, gradients=False, loss=None, optimizer=None, steps=3)
lab:
  check: (exercise, answer)
  check_rank_table: (table)
  clinic: (number=1)
  compare: (run, reference, dtype='float32')
  compare_weights: (name, reference, *, draw=True)
  device_trace: (path='', tuned=False)
  diff: (old, new)
  doctor: ()
  draw_stacks: ()
  edit: (old, new, replacements)
  explain: (name, most=3)
  explain_box: (first)
  explore_precision: (number)
  fails: (pattern)
  free_port: ()
  glossary: ()
  launch_builder: (nodes=1, cards=8)
  name_layer: (number, layer)
  only_card: (number, on=None)
  open_project: (script='', project='')
  pick_target: ()
  plot_breakdown: (names)
  plot_losses: (runs)
  plot_profiles: (profiles)
  plot_spread: (seeds, runs)
  profile: (name)
  read_profile: (name)
  reference: (epochs)
  result: (name)
  rounded: (numbers, format)
  run: (command, *, fails=None, on=None)
  run_together: (*commands)
  show: (name, first, last)
  show_progress: ()
  side_by_side: ()
  store_reference: (run, epochs)
  summarize: (name)
  timeline: (name)
  torch_device: ()
  what_changed: (before, after)
project:
  edit: (replacements, name='')
  port: ()
  rehearse: (arguments='', seconds=120, *, ported=True)
  save: (folder)
  scan: ()
  sheet: ()
parameters:
  00_start_here:
    target: null
    mode: auto
  01_detect_devices:
    target: null
    mode: auto
    machine: 1
    log: ''
  02_the_cuda_script:
    target: null
    mode: auto
    epochs: 5
  03_port_to_gaudi:
    target: hpu
    mode: auto
    epochs: 5
  04_port_to_ascend:
    target: npu
    mode: auto
    epochs: 5
  05_rewrite_in_mindspore:
    target: npu
    mode: auto
    epochs: 5
  06_check_the_numbers:
    target: null
    mode: auto
    epochs: 5
    number: 0.1
  07_launch_distributed:
    target: null
    mode: auto
    epochs: 5
  08_profile:
    target: null
    mode: auto
    trace: ''
  09_port_your_own:
    target: null
    mode: auto
    script: ''
    project: ''
    arguments: ''
    seconds: 120
exercises: what_a_rehearsal_proves cards_in layers_at_fault ascend_flags card_for_job to_device portable_weights
  lazy_step pad_batch precision_for visible_devices mindspore_block momentum_like_torch accumulate fused_arguments
  rms_norm overflowed visible_modules read_ranks make_rank_table seconds_per_step busy_time exposed_time
  autocast_settings to_bucket speed_up
rules: device-string device-test availability-test is-cuda cuda-method device-index index-test gpu-option
  error-text command-line integer-device set-device pin-memory tensor-type plugin-import cuda-call cuda-call-differs
  cuda-call-without-twin cuda-module cuda-import empty-cache capability device-properties cuda-version
  cuda-switch tf32 determinism cuda-only-branch autocast autocast-test float16 grad-scaler fused-optimizer
  float64 nccl unnamed-backend device-ids data-parallel compile profiler profiler-table profiler-column
  nvtx variable variable-without-twin status-tool nvml gpu-request cuda-install cuda-extension triton
  apex flash-attn flash-attention-option bitsandbytes cupy nvidia-library mindspore-twin mindspore-differs
  mindspore-no-twin mindspore-unlisted
