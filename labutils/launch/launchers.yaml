# The programs that start another program. facts.py describes the fields.

# torch.distributed.run and .launch in torch 2.13.
torchrun:
  command: torchrun
  modules: [torch.distributed.run, torch.distributed.launch]
  abbreviates: true
  strict: true
  script: true
  options:
    0: >-
      -m --module --standalone --no-python --run-path --virtual-local-rank --use-env
    1: >-
      -r -t --nnodes --nproc-per-node --rdzv-backend --rdzv-endpoint --rdzv-id --rdzv-conf
      --max-restarts --monitor-interval --start-method --event-log-handler --role --log-dir
      --redirects --tee --local-ranks-filter --duplicate-stdout-filters --duplicate-stderr-filters
      --node-rank --master-addr --master-port --local-addr --logs-specs --numa-binding
      --signals-to-handle --shutdown-timeout

# Open MPI's, and the common ones of MPICH and Intel MPI. Each takes one dash or two.
mpirun:
  command: mpi(run|exec)(\.\w+)?
  strict: true
  options:
    0: >-
      allow-run-as-root oversubscribe nooversubscribe report-bindings tag-output timestamp-output
      merge-stderr-to-stdout display-map display-allocation use-hwthread-cpus nolocal bynode byslot
      bycore pernode bind-to-core bind-to-socket bind-to-none enable-recovery continuous noprefix q
      quiet v verbose d l prepend-rank genvall envall
    1: >-
      n np c N npernode npersocket ppn perhost H host hosts hostfile machinefile default-hostfile f
      rankfile rf map-by rank-by bind-to cpu-set cpu-list cpus-per-proc cpus-per-rank x wdir wd path
      prefix output output-filename display timeout stdin tune launch-agent iface launcher bootstrap
    2: mca gmca pmixmca prtemca omca genv env

# accelerate/commands/launch.py in accelerate 1.16. A test compares this with the installed one.
accelerate:
  command: accelerate
  subcommand: launch
  modules: [accelerate.commands.launch]
  script: true
  options:
    0: >-
      --quiet -q --cpu --multi-gpu --tpu --enable-cpu-affinity --dynamo-use-fullgraph
      --dynamo-use-dynamic --dynamo-use-regional-compilation --use-deepspeed --use-fsdp
      --use-parallelism-config --use-megatron-lm --same-network -m --module --no-python
      --tpu-cluster --no-tpu-cluster --tpu-use-sudo --downcast-bf16 --fp8-use-autocast-during-eval
      --debug
    1: >-
      --config-file --mixed-precision --num-processes --num-machines --num-cpu-threads-per-process
      --dynamo-backend --dynamo-mode --gpu-ids --machine-rank --main-process-ip --main-process-port
      -t --tee --log-dir --role --rdzv-backend --rdzv-conf --max-restarts --monitor-interval --vm
      --env --main-training-function --deepspeed-config-file --zero-stage --offload-optimizer-device
      --offload-param-device --offload-optimizer-nvme-path --offload-param-nvme-path
      --gradient-accumulation-steps --gradient-clipping --zero3-init-flag --zero3-save-16bit-model
      --deepspeed-hostfile --deepspeed-exclusion-filter --deepspeed-inclusion-filter
      --deepspeed-multinode-launcher --deepspeed-moe-layer-cls-names --fsdp-version
      --fsdp-offload-params --fsdp-min-num-params --fsdp-sharding-strategy
      --fsdp-reshard-after-forward --fsdp-auto-wrap-policy --fsdp-transformer-layer-cls-to-wrap
      --fsdp-backward-prefetch --fsdp-state-dict-type --fsdp-forward-prefetch --fsdp-use-orig-params
      --fsdp-cpu-ram-efficient-loading --fsdp-sync-module-states --fsdp-activation-checkpointing
      --fsdp-activation-checkpointing-offload --megatron-lm-tp-degree --megatron-lm-use-custom-fsdp
      --megatron-lm-no-load-optim --megatron-lm-eod-mask-loss
      --megatron-lm-overlap-cpu-optimizer-d2h-h2d --megatron-lm-no-save-optim
      --megatron-lm-optimizer-cpu-offload --megatron-lm-use-precision-aware-optimizer
      --megatron-lm-decoder-last-pipeline-num-layers --megatron-lm-pp-degree
      --megatron-lm-num-micro-batches --megatron-lm-sequence-parallelism
      --megatron-lm-recompute-activations --megatron-lm-use-distributed-optimizer
      --megatron-lm-gradient-clipping --megatron-lm-recompute-granularity
      --megatron-lm-recompute-method --megatron-lm-recompute-num-layers
      --megatron-lm-attention-backend --megatron-lm-expert-model-parallel-size
      --megatron-lm-context-parallel-size --megatron-lm-attention-dropout
      --megatron-lm-hidden-dropout --megatron-lm-attention-softmax-in-fp32
      --megatron-lm-expert-tensor-parallel-size --megatron-lm-calculate-per-token-loss
      --megatron-lm-use-rotary-position-embeddings --fp8-backend --fp8-margin --fp8-interval
      --fp8-format --fp8-amax-history-len --fp8-amax-compute-algo --fp8-override-linear-precision
      --fp8-enable-fsdp-float8-all-gather --fp8-pad-inner-dim --aws-access-key-id
      --aws-secret-access-key --mpirun-hostfile --parallelism-config-dp-replicate-size
      --parallelism-config-dp-shard-size --parallelism-config-tp-size --parallelism-config-cp-size
      --parallelism-config-cp-backend --parallelism-config-cp-comm-strategy
      --parallelism-config-sp-size --parallelism-config-sp-backend
      --parallelism-config-sp-seq-length --parallelism-config-sp-seq-length-is-variable
      --parallelism-config-sp-attn-implementation

# deepspeed/launcher/runner.py in DeepSpeed 0.20. A test compares this with the installed one.
deepspeed:
  command: deepspeed|ds
  modules: [deepspeed.launcher.runner]
  abbreviates: true
  script: true
  options:
    0: >-
      --module --no-python --no-local-rank --no-ssh --no-ssh-check --force-multi --save-pid
      --bind-cores-to-rank -q --quiet
    1: >-
      -H --hostfile -i --include -e --exclude --num-nodes --num-gpus --num-accelerators
      --master-port --master-addr --node-rank --launcher --launcher-args --enable-each-rank-log
      --autotuning --bind-core-list --ssh-port --venv-script --log-level

# The manual page of Slurm 22.05, and --tasks-per-node, which job scripts use for --ntasks-per-node.
srun:
  command: srun
  abbreviates: true
  options:
    0: >-
      --bcast --compress --contiguous -X --disable-status --exact --exclusive -h --help -H --hold -I
      --immediate -K --kill-on-bad-exit -l --label --multi-prog --nice -Z --no-allocate -k --no-kill
      -O --overcommit --overlap -s --oversubscribe -E --preserve-env --propagate --pty -Q --quiet
      --quit-on-interrupt --reboot --resv-ports --send-libs --spread-job --test-only -u --unbuffered
      --usage --use-min-nodes -v --verbose -V --version --x11
    1: >-
      --accel-bind -A --account --acctg-freq --bb --bbf --bcast-exclude -b --begin -D --chdir
      --cluster-constraint -M --clusters --comment -C --constraint --container -S --core-spec
      --cores-per-socket --cpu-bind --cpu-freq --cpus-per-gpu -c --cpus-per-task --deadline
      --delay-boot -d --dependency -m --distribution --epilog -e --error -x --exclude --export -B
      --extra-node-info --gid --gpu-bind --gpu-freq -G --gpus --gpus-per-node --gpus-per-socket
      --gpus-per-task --gres --gres-flags --het-group --hint -i --input -J --job-name --jobid -L
      --licenses --mail-type --mail-user --mcs-label --mem --mem-bind --mem-per-cpu --mem-per-gpu
      --mincpus --mpi --msg-timeout --network -F --nodefile -w --nodelist -N --nodes -n --ntasks
      --ntasks-per-core --ntasks-per-gpu --ntasks-per-node --ntasks-per-socket --open-mode -o
      --output -p --partition --power --prefer --priority --profile --prolog -q --qos -r --relative
      --reservation --signal --slurmd-debug --sockets-per-node --switches --task-epilog
      --task-prolog --thread-spec -T --threads --threads-per-core -t --time --time-min --tmp --uid
      -W --wait --wckey --tasks-per-node

# `uv help run` in uv 0.13.
uv:
  command: uv
  subcommand: run
  options:
    0: >-
      --all-extras --no-dev --only-dev --no-default-groups --all-groups -m --module --no-editable
      --exact --no-env-file --isolated --active --no-sync --locked --frozen -s --script --gui-script
      --all-packages --no-project --no-index -U --upgrade --no-sources --reinstall
      --compile-bytecode --no-build-isolation --no-build --no-binary --require-build-hashes
      --no-require-build-hashes -n --no-cache --refresh --managed-python --no-managed-python
      --no-python-downloads -q --quiet -v --verbose --system-certs --offline --no-progress
      --no-config -h --help
    1: >-
      --extra --no-extra --group --no-group --only-group --no-editable-package --env-file -w --with
      --with-editable --with-requirements --package --python-platform --index --default-index -i
      --index-url --extra-index-url -f --find-links --index-strategy --keyring-provider -P
      --upgrade-package --upgrade-group --resolution --prerelease --prerelease-package
      --fork-strategy --exclude-newer --exclude-newer-package --no-sources-package
      --reinstall-package --link-mode -C --config-setting --config-settings-package
      --no-build-isolation-package --no-build-package --no-binary-package --cache-dir
      --refresh-package -p --python --color --allow-insecure-host --directory --project
      --config-file

wrapper:
  command: nohup|exec|time
  options: {}
