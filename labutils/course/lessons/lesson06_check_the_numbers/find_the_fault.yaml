hints:
  method:
    - A port can differ in its outputs, its loss, its gradients or its steps. `compare` looks only at the outputs until you ask for more.
    - "Add `loss=(lambda y: reference.loss(y, labels), lambda y: suspect.loss(y, labels))` and `optimizer=(reference.optimizer, suspect.optimizer)` to the call. Then read the part that it names in both files, side by side."
  edited:
    - Read the result above. If it names the part that you changed, that part is not right yet. For the optimizers, look in `optimizer()`.
    - To start again, give `lab.restore` the file's name. It keeps your version beside the original.
errors:
  'IndentationError|SyntaxError|NameError':
    - That is a slip in Python, and not the fault that you are looking for.
  'same device|two devices':
    - A tensor that `forward` makes is on the CPU unless you pass `device=x.device`.
variants:  # for files/faults/1.patch to 6.patch
  1:
    hints:
      method:
        - The outputs agree, and the gradients part in `Norm`. The input reaches the result along two paths. Does the gradient come back along both?
        - "`.data` is the same numbers with no history, as `.detach()` is. Remove it."
    solution:
      - "`wide.data` hid the mean square from autograd, so the backward pass treated it as a constant. The outputs were exact, and every layer before the norm got a wrong gradient."
      - A fused operator brings its own backward pass. So compare gradients, and not only outputs, whenever you swap one in.
  2:
    hints:
      method:
        - The first divergence is in `Rotary`. The two channels of a pair must turn through the same angle. Which channels does `rotary_mul` pair?
        - It pairs channel i with i + 8, but the table gives equal angles to neighbours. Write `speeds.repeat(2)`.
    solution:
      - Rotary embeddings come in two layouts. One pairs each channel with its neighbour, and the other pairs the two halves. The table was made for the first, and the operator follows the second.
      - Both vendors offer both. Intel calls them `PAIRWISE` and `BLOCKWISE`, and Huawei `interleave` and `half`. The shapes are equal, so nothing raises.
  3:
    hints:
      method:
        - The first step agrees, and the second does not. Which of Adam's settings have no effect on its first step?
        - Print `suspect.optimizer(candidate.parameters())`, and look at the betas that it really has.
        - The group's key is `"beta"`, and AdamW reads `"betas"`.
    solution:
      - PyTorch lets a parameter group hold any key, so the misspelt one raised nothing, and AdamW used its default betas.
      - Adam's first step is the same for any betas. That is why `compare` takes three.
  4:
    hints:
      method:
        - The first divergence is in `Standardise`. What does `Tensor.std` divide the sum of squares by?
        - It divides by n - 1, and the port divides by n.
    solution:
      - PyTorch's `std` divides by n - 1, where NumPy's divides by n. Over 8 pixels that is 7%, and training simply absorbs it.
      - Weights that were trained on one side then meet inputs of the wrong size on the other.
  5:
    hints:
      method:
        - The outputs agree and the losses do not. Label smoothing moves a share of the target from the label to all ten classes. How much should each class get?
        - "`of_all` must be the mean over the classes, and the port takes their sum."
    solution:
      - The smoothing term was summed over the ten classes, so it weighed ten times too much. The model still picks the right digit, but is much less sure of it.
      - A loss is part of the port. Give `compare` both sides' own.
  6:
    hints:
      method:
        - "`feed_forward.gate_up` agrees, and `feed_forward.down` is handed other inputs. That leaves `swiglu`. Which half is the gate in the original?"
        - SiLU of the gate is the gate times its own sigmoid. The port takes the sigmoid of the other half.
    solution:
      - The port applied SiLU to the second half, and the original applies it to the first. From random weights both train equally well. With the original's weights, one is wrong.
      - Huawei's `npu_swiglu` takes the gate first, so the order in which you join the two projections matters.
