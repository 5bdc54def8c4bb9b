"""Plain torch in place of vLLM's compiled CPU operations.

No speculation, sliding window, ALiBi or `min_tokens`.
"""

import torch
from vllm import _cpu_ops
from vllm.v1.attention.backends import cpu_attn
from vllm.v1.worker.cpu_worker import CPUWorker as Worker  # noqa: F401

torch.ops._C.init_cpu_memory_env = lambda nodes: None
for name in ("gelu_quick", "gelu_and_mul", "gelu_tanh_and_mul", "gelu_new"):
    setattr(torch.ops._C, name, None)  # looked up, never called


def replaces_op(function):
    for module in (_cpu_ops, cpu_attn.ops):
        setattr(module, function.__name__, function)


def spans(requests, query_starts):
    """For each row of the batch: its index, its request, and the range of its new tokens."""
    edges = query_starts.tolist()
    return [(i, request, edges[i], edges[i + 1]) for i, request in enumerate(requests.tolist())]


@replaces_op
def gather_block_table_cpu(table, out, requests, num_blocks, padded):
    for i, request in enumerate(requests.tolist()):
        out[i, : num_blocks[request]] = table[request, : num_blocks[request]]


@replaces_op
def compute_slot_mapping_cpu(table, slots, requests, query_starts, pos, block_size, enabled, pad):
    slots.fill_(pad)
    for _, request, start, stop in spans(requests, query_starts) if enabled else ():
        slots[start:stop] = (
            table[request, pos[start:stop] // block_size].long() * block_size
            + pos[start:stop] % block_size
        )


@replaces_op
def prepare_prefill_inputs_cpu(ids, next_ids, requests, query_starts, all_ids, prefill_len, done):
    for _, request, start, stop in spans(requests, query_starts):
        if done[request] < prefill_len[request]:
            ids[start:stop] = all_ids[request, done[request] : done[request] + stop - start]


@replaces_op
def prepare_pos_seq_lens_cpu(requests, query_starts, done, pos, seq_lens):
    seq_lens.zero_()
    for i, request, start, stop in spans(requests, query_starts):
        seq_lens[i] = done[request] + stop - start
        pos[start:stop] = torch.arange(stop - start) + done[request]


@replaces_op
def prepare_mrope_positions_cpu(pos, prefill_pos, delta, requests, query_starts, prefill_len, done):
    axes = len(pos)
    for _, request, start, stop in spans(requests, query_starts):
        own = torch.arange(stop - start) + done[request]
        if done[request] < prefill_len[request]:
            pos[:, start:stop] = prefill_pos[axes * request : axes * (request + 1), own]
        else:
            pos[:, start:stop] = own + delta[request]


@replaces_op
def combine_sampled_and_draft_tokens_cpu(
    ids, requests, last, query_starts, seq_lens, prefill_len, draft, cu, n, n_new
):
    assert n == len(requests) and n_new == 1
    for i, request, _, stop in spans(requests, query_starts):
        if seq_lens[i] > prefill_len[request]:
            ids[stop - 1] = last[request].item()
    return query_starts[1 : n + 1].long() - 1


@replaces_op
def post_update_cpu(
    requests, done, last, counts, sampled, n_sampled, n_rejected, query_starts, all_ids, total
):
    for i, request in enumerate(requests.tolist()):
        if request < 0:
            continue
        for t in sampled[i, : n_sampled[i]].tolist():
            last[request] = all_ids[request, total[request]] = t
            total[request] += 1
            if counts is not None:
                counts[request, t] += 1
        done[request] += (
            0 if query_starts is None else query_starts[i + 1] - query_starts[i]
        ) - n_rejected[i]


@replaces_op
def gumbel_sample_cpu(logits, requests, temp, seeds, pos, apply_temp, drafting, fp64):
    out = logits.argmax(-1)
    for i, request in enumerate(requests.tolist()):
        if temp[request] > 0:
            g = torch.Generator().manual_seed(hash((int(seeds[request]), int(pos[i]))))
            x = logits[i].float() / (temp[request] if apply_temp else 1)
            out[i] = torch.multinomial(x.softmax(-1), 1, generator=g)
    return out


@replaces_op
def apply_logit_bias_cpu(
    logits, requests, pos, n_allowed, allowed, n_bias, bias_ids, bias, min_lens, n_stop, *_
):
    for i, request in enumerate(requests.tolist()):
        assert not n_stop[request], "min_tokens is not implemented"
        if n_allowed[request]:
            ids = allowed[request, : n_allowed[request]].long()
            keep = logits[i, ids]
            logits[i] = -torch.inf
            logits[i, ids] = keep
        logits[i, bias_ids[request, : n_bias[request]].long()] += bias[request, : n_bias[request]]


@replaces_op
def cpu_attn_get_scheduler_metadata(**_):
    return None


@replaces_op
def cpu_attn_reshape_and_cache(k, v, key_cache, value_cache, slots, *_, **__):
    i = (slots >= 0).nonzero()[:, 0]
    block, offset = slots[i] // key_cache.shape[2], slots[i] % key_cache.shape[2]
    key_cache[block, :, offset], value_cache[block, :, offset] = k[i], v[i]


@replaces_op
def cpu_attention_with_kv_cache(
    query,
    key_cache,
    value_cache,
    output,
    query_start_loc,
    seq_lens,
    scale,
    causal,
    alibi_slopes,
    sliding_window,
    block_table,
    softcap,
    **_,
):
    assert causal and alibi_slopes is None and sliding_window == -1 and not softcap
    for i, n, start, stop in spans(seq_lens, query_start_loc):
        blocks = block_table[i, : -(-n // key_cache.shape[2])].long()
        k, v = (
            c[blocks].transpose(0, 1).flatten(1, 2)[None, :, :n] for c in (key_cache, value_cache)
        )
        mask = torch.arange(n)[None] <= torch.arange(n - (stop - start), n)[:, None]
        output[start:stop] = torch.nn.functional.scaled_dot_product_attention(
            query[start:stop].transpose(0, 1)[None], k, v, mask, scale=scale, enable_gqa=True
        )[0].transpose(0, 1)
