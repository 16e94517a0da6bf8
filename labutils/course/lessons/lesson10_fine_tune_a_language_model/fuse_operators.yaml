hints:
  cache:
    - In generation there is one query, and there are many keys. Which keys may the newest token see?
    - With no mask, it may see them all. But a causal mask that starts at the top left shows it only the first key. When `attention_mask` is None, be causal only if `query.shape[2] > 1`.
  static:
    - A static cache has its full length from the start. The prompt is at the beginning, and the other places are empty.
    - Start your causal mask at the top left, and not at the bottom right. Or use only the first `query.shape[2]` keys and values.
  left_padded: &left_padded
    - With padding on the left, a padding token may see no key at all. If all its scores are `-inf`, softmax gives NaN, and the next layer passes the NaN to the real tokens.
    - Apply the whole mask that you are given. In a float mask, hide a key with a number that is finite in bfloat16 too, such as `-1e4`.
  left_padded_bfloat16: *left_padded
  generation:
    - In a step of generation there is one query. Must it see the padding tokens, or the empty places of a static cache?
    - It must not. Apply `attention_mask` whenever it is not None, even for one query.
  scale:
    - In this Llama the scale is 1 / sqrt(width), and there are 4 heads. Other models have other values.
    - Pass the argument `scaling` to the operator, and take the number of heads from the shape of `query`.
  bfloat16:
    - Check the dtype of each tensor that you create. A float mask should have the dtype of the query.
  plain_attention:
    - In training, `attention` must return the result of the fused operator, both with a mask and without one.
  norm:
    - Which epsilon does the operator use? Does it multiply by the weight itself?
    - Pass both `weight` and `eps` to the operator, and return its result unchanged.
faults:
  padded: On a batch with padding on the right, the models differ.
  unpadded: The models agree on a batch with padding. But they differ on a batch without padding.
  cache: The models agree on whole sentences. But they differ when one token is added to a cache.
  scale: The models agree for this Llama. But they differ for a model with another scale and more heads.
  bfloat16: The models agree in float32. But they differ in bfloat16.
  static: The models agree with a dynamic cache. But they differ when a prompt goes into a static cache.
  left_padded: The models agree with padding on the right. But they differ with padding on the left.
  left_padded_bfloat16: With padding on the left, the models agree in float32. But they differ in bfloat16.
  generation: The models agree in training. But they differ when they generate text from padded prompts.
  dropout: The models agree without dropout. But your dropout is wrong.
  plain_attention: The results are right, but the attention does not always use the fused operator.
  plain_norm: The attention is right. The norm does not use the fused operator yet.
errors:
  'IndentationError|SyntaxError|NameError|KeyError':
    - This is a Python error in your edit. The card is not the cause. Keep the function `swap` as it was.
  "'tuple' object|not tuple|'tuple' and|and 'tuple'":
    - What does the operator return? See the top of your file.
    - It returns several values. Take the first one, with `[0]`.
  'NoneType':
    - Is `attention_mask` always a tensor? Does each of your functions return its result?
    - The mask can be None, so handle that case first.
  'keyword argument':
    - Compare your call with the signature at the top of your file. Intel's operators take no keyword arguments.
  'both is_causal and attn_mask':
    - The mask that transformers passes is already causal. Use `is_causal` only when there is no mask.
  'keep_prob':
    - "`keep_prob` is the fraction that is kept, and `dropout` is the fraction that is dropped."
  'atten_mask must be':
    - With the default, `sparse_mode=0`, the mask is a bool tensor with a row for each query and a column for each key. The 2048 x 2048 mask is for `sparse_mode=2`.
  'same \w+ device':
    - Create your mask on the device of the query, with `device=query.device`.
variants:
  hpu:
    hints:
      padded:
        - The mask from transformers is True where a query may see a key. A float mask is added to the scores. Which numbers must True and False become?
        - 'Write `torch.where(attention_mask, 0.0, -1e4).to(query.dtype)`. Also check the order of your arguments: mask, dropout, causal, scale.'
      unpadded:
        - Print `attention_mask` in your function. When nothing is padded, what prevents a token from seeing later tokens?
        - Nothing prevents it, because the mask is None. In that case, pass True for `is_causal`, which is the sixth argument.
      dropout:
        - Pass `dropout` as the fifth argument. Outside training, transformers sets it to 0.
      plain_norm:
        - Replace the body of `rms_norm` with one call. The signature is at the top of your file.
        - Write `return FusedRMSNorm.apply(x.to(weight.dtype), weight, eps)`.
    solution:
      - Your file does not have to be the same as this one.
      - The bool mask becomes a float mask with finite numbers. When there is no mask, the operator is told to be causal, unless there is only one query.
      - We could not verify how a card aligns `is_causal` when there are more keys than queries. So the solution removes the extra keys, which no query may see.
  npu:
    hints:
      padded:
        - The call that you were given has two faults here. Read what the top of your file says about `atten_mask` and `scale`.
        - In transformers, True means that a key is visible. In Huawei's operator, True means that it is hidden. If there is a mask, pass `~attention_mask`.
        - The operator's default scale is 1. Pass `scale=scaling`.
      unpadded:
        - Print `attention_mask` in your function. When nothing is padded, what prevents a token from seeing later tokens?
        - Nothing prevents it. `sparse_mode=2` alone does not help, because the mode is ignored when there is no mask.
        - Create the mask yourself. `torch.ones(queries, keys, dtype=torch.bool, device=query.device).triu(1)` hides the later tokens.
      dropout:
        - The operator takes the fraction that is kept. Pass `keep_prob=1 - dropout`.
      plain_norm:
        - Replace the body of `rms_norm` with one call. The signature is at the top of your file.
        - Write `return torch_npu.npu_rms_norm(x, weight, eps)[0]`.
    solution:
      - Your file does not have to be the same as this one.
      - The solution inverts the mask, and passes the scale and the dropout. When there is no mask, it creates a causal one, unless there is only one query. For long sequences, create the 2048 x 2048 mask once, and pass it with `sparse_mode=2`.
