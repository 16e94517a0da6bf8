hints:
  cache:
    - In generation there is one query, and there are many keys. Which of them may the newest token see?
    - It may see them all, but a causal mask that starts at the top left shows it only the first. Be causal only if `query.shape[2] > 1`.
  static:
    - A static cache has its full length from the start. The prompt is at its beginning, and the rest is empty.
    - Start your causal mask at the top left, and not at the bottom right. Or keep only the first `query.shape[2]` keys and values.
  scale:
    - Llama's scale happens to be 1 / sqrt(width). Not every model's is.
    - Pass on the argument `scaling`.
  bfloat16:
    - Which dtype does each tensor that you make have? A mask that is added should have the query's.
  plain_attention:
    - The result that `attention` returns must be the fused operator's, with a mask and without one.
  norm:
    - Which epsilon does the operator use, and does it multiply by the weight itself?
    - Pass it both `weight` and `eps`, and return its result as it is.
faults:
  padded: On a batch with padding, the models differ.
  unpadded: A batch with padding is right. But on a batch without padding, the models differ.
  cache: Whole sentences are right. But when one token is added to a cache, the models differ.
  scale: This Llama is right. But in a model with a scale of its own, the models differ.
  bfloat16: float32 is right. But in bfloat16, the models differ.
  static: A growing cache is right. But a prompt that goes into a static cache gets other numbers.
  dropout: The numbers agree when there is no dropout.
  plain_attention: The numbers agree, but the attention is not the fused one.
  plain_norm: The attention is right. The norm is not yet the fused one.
errors:
  'IndentationError|SyntaxError|NameError|KeyError':
    - That is a slip in Python, and has nothing to do with the card. Keep the function `swap` as it was.
  "'tuple' object|not tuple|'tuple' and|and 'tuple'":
    - What does the operator return? The top of your file says.
    - Take the first of its results, with `[0]`.
  'NoneType':
    - Is `attention_mask` always a tensor? And does each of your functions return its result?
    - It is None when nothing is padded, so handle that case first.
  'keyword argument':
    - Compare your call with the signature at the top of your file. Intel's operators take no keywords at all.
  'both is_causal and attn_mask':
    - The mask that transformers passes is causal already. Ask for `is_causal` only when there is no mask.
  'keep_prob':
    - "`keep_prob` is the share that stays, and `dropout` is the share that goes."
  'atten_mask must be':
    - With `sparse_mode=0`, which is the default, the mask is a bool tensor of queries by keys. The fixed 2048 x 2048 mask goes with `sparse_mode=2`.
  'same \w+ device':
    - Make your mask where the query is, with `device=query.device`.
bool_mask: But you pass FusedSDPA a bool mask, and we could not verify how a card reads one. A float mask is the safe form.
variants:
  hpu:
    hints:
      padded:
        - The mask from transformers is True where a query may look. What does your call make of that?
        - 'As numbers to add, that is `torch.where(attention_mask, 0.0, -1e4).to(query.dtype)`. Check the order of your arguments too: mask, dropout, causal, scale.'
      unpadded:
        - Print `attention_mask` in your function. With nothing padded, what stops a token from seeing later ones?
        - Nothing does, since the mask is None. Pass `is_causal`, the sixth argument, as True in that case.
      dropout:
        - Pass `dropout` on, as the fifth argument. transformers makes it 0 outside training.
      plain_norm:
        - Replace the body of `rms_norm` with one call. The top of your file has its signature.
        - Write `return FusedRMSNorm.apply(x.to(weight.dtype), weight, eps)`.
    solution:
      - This is `fused_solved.py`, which the next cell runs. Yours need not match it.
      - With no mask, the operator must be told to be causal, except for the single query of a generation step. The mask becomes numbers to add, because we could not verify how the kernel itself reads a bool one. A rehearsal reads it as Intel's tests do.
  npu:
    hints:
      padded:
        - Two things in the first try are wrong here. Read what the top of your file says of `atten_mask` and of `scale`.
        - True means "may look" to transformers, and "hidden" to Huawei. Pass `~attention_mask`, if there is a mask.
        - The operator's scale is 1 unless you give one. Pass `scale=scaling`.
      unpadded:
        - Print `attention_mask` in your function. With nothing padded, what stops a token from seeing later ones?
        - Nothing does. `sparse_mode=2` is no cure by itself, since the mode is ignored when there is no mask.
        - Make the mask yourself. `torch.ones(queries, keys, dtype=torch.bool, device=query.device).triu(1)` hides the later tokens.
      dropout:
        - The operator asks for the share that stays. Pass `keep_prob=1 - dropout`.
      plain_norm:
        - Replace the body of `rms_norm` with one call. The top of your file has its signature.
        - Write `return torch_npu.npu_rms_norm(x, weight, eps)[0]`.
    solution:
      - This is `fused_solved.py`, which the next cell runs. Yours need not match it.
      - The mask is turned round, and the scale and the dropout are passed on. With no mask we make a causal one, except for the single query of a generation step. For long sequences, make the fixed 2048 x 2048 mask once and pass it with `sparse_mode=2`.
