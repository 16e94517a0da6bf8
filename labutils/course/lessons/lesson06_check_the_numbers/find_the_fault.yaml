hints:
  method:
    - A port can differ in its outputs, its loss, its gradients or its steps. `compare` checks only the outputs, unless you ask for more.
    - "Add `loss=(original_loss, lambda y: suspect.loss(y, labels))` and `optimizer=(reference.optimizer, suspect.optimizer)` to the call. The result names one part of the port. Read that part in both files."
  edited:
    - Read the result above. If it names the part that you changed, that part is not right yet. If the optimizers differ, look in `optimizer()`.
    - To start again, call `lab.restore` with the name of the file. It keeps a copy of your version.
  verdict:
    - Your port gives the right numbers on one batch, but it does not train correctly on the device. Read the reason above.
    - The fault can be fixed by a change to one line. Keep the work on the device, and keep the dtypes as they were.
  differs:
    - Your port agrees on one batch, but not during training. Training uses batches of another size, and more steps. Does your change depend on either?
errors:
  'IndentationError|SyntaxError|NameError':
    - This is a Python mistake in your edit. It is not the fault that you are looking for.
  'same device|two devices':
    - A new tensor in `forward` is on the CPU, unless you create it with `device=x.device`.
variants:  # for files/faults/1.patch to 6.patch
  1:
    hints:
      method:
        - The outputs agree, but the gradients differ in `Norm`. Its input is used twice to compute its result. Does the gradient flow back through both uses?
        - "`.data` gives the same numbers but hides them from autograd, as `.detach()` does. Remove it."
    solution:
      - "`wide.data` hid the mean square from autograd, so the backward pass treated it as a constant. The outputs were exact, but every layer before the norm got a wrong gradient."
      - A fused operator has its own backward pass. So when you start to use one, compare the gradients as well as the outputs.
  2:
    hints:
      method:
        - The first divergence is in `Rotary`. The two channels of a pair must rotate by the same angle. Which channels does `rotary_mul` pair?
        - It pairs channel i with channel i + 8, but the table gives equal angles to neighbouring channels. Write `speeds.repeat(2)`.
    solution:
      - Rotary embeddings have two layouts. One pairs each channel with its neighbour, and the other pairs the first half with the second half. The table was made for the first layout, but the operator uses the second.
      - Both vendors offer both layouts. Intel calls them `PAIRWISE` and `BLOCKWISE`, and Huawei calls them `interleave` and `half`. The shapes are equal, so the wrong layout raises no error.
  3:
    hints:
      method:
        - The first step agrees, but the second does not. Which of Adam's settings have no effect on its first step?
        - Print `suspect.optimizer(candidate.parameters())`, and look at the betas that it really uses.
        - The key in the group is `"beta"`, but AdamW reads `"betas"`.
    solution:
      - PyTorch accepts any key in a parameter group. So the misspelled key raised no error, and AdamW used its default betas.
      - Adam's first step is the same for any betas. That is why `compare` takes three steps.
  4:
    hints:
      method:
        - The first divergence is in `Standardise`. By which number does `Tensor.std` divide the sum of squares?
        - It divides by n - 1, but the port divides by n.
    solution:
      - PyTorch's `std` divides by n - 1, and NumPy's divides by n. For 8 pixels, the results differ by 7%. Training adapts to that, so the accuracy does not show it.
      - But if you move trained weights from one model to the other, they receive inputs of the wrong scale.
  5:
    hints:
      method:
        - The outputs agree, but the losses do not. Label smoothing takes a part of the target from the label, and divides it among all ten classes. How much should each class get?
        - "`of_all` must be the mean over the classes, but the port computes their sum."
    solution:
      - The smoothing term was summed over the ten classes, so it was ten times too large. The model still chooses the right digit, but with a much lower probability.
      - The loss function is part of the port. Give `compare` the loss function of each model.
  6:
    hints:
      method:
        - "`feed_forward.gate_up` agrees, but `feed_forward.down` receives different inputs. Only `swiglu` runs between them. Which half is the gate in the original?"
        - SiLU multiplies the gate by the sigmoid of the gate. The port uses the sigmoid of the other half.
    solution:
      - The port applied SiLU to the second half, but the original applies it to the first half. From random weights, both train equally well. With the original's weights, the port gives wrong results.
      - Huawei's `npu_swiglu` expects the gate first, so the order in which you join the two projections matters.
