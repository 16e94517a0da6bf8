speed_up_a_script:
  - {is: the solution, target: npu, says: ✓ every goal on npu}
  - is: buckets, PyTorch's clipping, and a log line now and then
    saved_by: Notepad
    edits:
      LONGEST - words.shape[1]: -words.shape[1] % 32
      "    scale = (0.2 / norm).clamp(max=1)\n    for gradient in gradients:\n        gradient *= scale\n": "    nn.utils.clip_grad_norm_(model.parameters(), 0.2)\n"
      "    profiler.step()": "    if len(history) % 10 == 0:\n        print(loss.item())\n    profiler.step()"
    says: ✓ every goal on cpu
  - is: a read of the number of rows that a mask selects
    target: hpu
    edits:
      (scores.argmax(1) == labels).sum(): len(labels[scores.argmax(1) == labels])
      right.item(): right
    says: ✗ misses 1 of the 4 goals.*21 times at my_reviews.py:90
  - is: a mean that counts the padding
    edits: {(hidden * mask).sum(1) / mask.sum(1): hidden.mean(1)}
    says: ✗ losses have changed, from step 0
diagnose_a_trace:
  - {is: case 1, settings: {cause: exposed_communication}, says: ✓ exposed communication}
  - {is: case 2, case: 2, settings: {cause: Host-bound}, says: ✓ host bound launches}
  - {is: case 3, case: 3, settings: {cause: recompilation}, says: ✓ recompilation}
  - {is: case 4, case: 4, settings: {cause: synchronization}, says: ✓ synchronisation}
  - {is: one letter, settings: {cause: e}, says: ✗ Give one of}
  - {is: the longest bar, settings: {cause: synchronisation}, says: ✗ Another cause costs more}
  - {is: no such cause, settings: {cause: 3}, says: ✗ Give one of}
