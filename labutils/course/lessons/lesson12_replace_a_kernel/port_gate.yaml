hints:
  result:
    - Keep the name `gate`. It takes `a` and `b`, and its result has their shape and dtype.
solution:
  - Your file does not have to be the same as this one.
errors:
  'active drivers|cuda|CUDA':
    - This file is written for a GPU. Read the rules for your card, above the task.
    - For an Ascend, first replace `torch.cuda` with `torch.npu`. For a Gaudi, delete the kernels and the class, and write `gate` as a plain function.
  'inductor':
    - Pass `backend="hpu_backend"` to `torch.compile`.
  'ub overflow|coreDim':
    - The size of a tile must not depend on the size of the tensor. Choose a fixed `TILE`, and loop over the tiles inside the kernel.
    - The gate works on each number separately, so you can ignore the rows. Pass `size`, the number of elements, instead of `width`.
  'writes outside':
    - The last tile may go past the end of the tensor. Compute the mask again for each tile, and give it to each load and store.
variants:
  hpu:
    hints:
      the result:
        - The result is `torch.nn.functional.silu(a) * b`, in the dtype of `a`.
      grad_a: &autograd
        - Autograd can differentiate plain tensor code, so you need no backward function.
      grad_b: *autograd
      compile:
        - Decorate your function with `@torch.compile(backend="hpu_backend", fullgraph=True)`.
      graph:
        - Put the whole formula in one compiled function. With `fullgraph=True`, PyTorch raises an error at any line that would divide the graph, such as a `print`.
    solution:
      - The compiler can fuse the operators, and autograd makes the backward pass. Like the Triton kernel, the function computes in float32.
  npu:
    hints:
      the result: &every_tile
        - Does exactly one program compute each tile? Are the tensors contiguous? Did you change both kernels?
        - Let program `p` start at `p * TILE`, and take steps of `tl.num_programs(0) * TILE` until it reaches `size`. For each tile, the mask is `at < size`.
      grad_a: *every_tile
      grad_b: *every_tile
      programs:
        - The number of programs grows with the tensor, so a large batch would pass 65,535. Start a fixed number of programs, and let each loop over its share.
        - The gate works on each number separately, so you can ignore the rows. Pass `size`, the number of elements, instead of `width`.
        - 'In each kernel, write `for start in range(tl.program_id(0) * TILE, size, tl.num_programs(0) * TILE):`. In that loop, `at` is `start + tl.arange(0, TILE)`.'
      tile:
        - The kernels compute in float32, so 16 KB is 4,096 numbers. Use a fixed `TILE` of at most that size.
      kernel:
        - Plain PyTorch also works on an Ascend. But in this task, keep both Triton kernels.
    solution:
      - The kernels treat each tensor as one long row. Each program takes every 48th tile, on a card that has 48 vector cores. So neither the number of programs nor the size of a tile grows with the tensor.
