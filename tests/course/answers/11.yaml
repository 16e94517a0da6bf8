shard_the_llama:
  - {is: the solution, target: npu, says: ✓ holds 50% of the weights between steps}
  - is: the optimizer made too early
    target: hpu
    edits:
      "optimizer = torch.optim.AdamW(llama.parameters(), LEARNING_RATE)\n": ""
      "mesh = init": "optimizer = torch.optim.AdamW(llama.parameters(), LEARNING_RATE)\nmesh = init"
    says: ✗ no longer the model's
  - is: the saving left as it was
    target: hpu
    edits:
      'get_model_state_dict(llama, options=whole)': '{n: w.cpu() for n, w in llama.state_dict().items()}'
    says: ✗ only one rank's shards
  - is: a whole model kept beside the shards
    target: npu
    edits:
      "steps = Steps": "spare = make_model().to(device)\nsteps = Steps"
    says: ✗ keeps 12 bytes on its card
