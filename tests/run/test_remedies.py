"""A script that follows the scan's remedies gets a go. Each entry is what one remedy asks for."""

import pytest

from labutils.porting.catalogue import get_rule_text

pytestmark = pytest.mark.slow

START = """\
import shutil, subprocess, torch
device = "{card}"
model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.LayerNorm(8)).to(device)
x = torch.arange(32.0).view(4, 8).to(device)
def step(optimizer):
    optimizer.zero_grad()
    model(x).square().sum().backward()
    optimizer.step()
step(torch.optim.SGD(model.parameters(), lr=0.1))
"""
ON_BOTH = {
    "availability-test": "assert torch.{card}.is_available()",
    "capability": "torch.{card}.is_bf16_supported()",
    "device-properties": "torch.{card}.get_device_name()",
    "nvml": "torch.{card}.mem_get_info()",
    "accelerator-memory": "torch.{card}.memory_allocated()",
    "autocast-test": "torch.is_autocast_enabled(device)",
    "determinism": "torch.use_deterministic_algorithms(True)",
    "nvtx": "with torch.profiler.record_function('range'): model(x)",
    "flash-attn": "torch.nn.functional.scaled_dot_product_attention(*[x[None, None]] * 3)",
    "float64": "x.cpu().double().mean()",
    "complex": "torch.view_as_complex(x.cpu().view(4, 4, 2))",
    "sparse": "x.cpu().to_sparse()",
    "channels-last": "x[None, None].to(memory_format=torch.contiguous_format)",
    "status-tool": "if shutil.which('nvidia-smi'): subprocess.run(['nvidia-smi'], check=True)",
}
ON_ONE = {
    "hpu": {
        "status-tool": "if shutil.which('hl-smi'): subprocess.run(['hl-smi'], check=True)",
        "pin-memory": "torch.ones(2).pin_memory(device='hpu')",
        "autocast": "with torch.autocast('hpu', dtype=torch.bfloat16): y = model(x)",
        "bfloat16-numpy": "y.detach().cpu().float().numpy()",
        "grad-scaler": "torch.amp.GradScaler('hpu', enabled=False)",
        "compile": "torch.compile(model, backend='hpu_backend')(x)",
        "apex": "from habana_frameworks.torch.hpex.optimizers import FusedAdamW\n"
        "step(FusedAdamW(model.parameters()))",
        "profiler": "with torch.profiler.profile(\n"
        "    activities=[torch.profiler.ProfilerActivity.HPU],\n"
        "    on_trace_ready=torch.profiler.tensorboard_trace_handler('trace'),\n"
        "): model(x)",
    },
    "npu": {
        "status-tool": "if shutil.which('npu-smi'): subprocess.check_call(['npu-smi', 'info'])",
        "cuda-method": "torch.ones(2).npu(0)",
        "tf32": "torch.npu.matmul.allow_hf32 = True",
        "autocast": "with torch.npu.amp.autocast(): model(x)",
        "scaler-state": "scaler = torch.npu.amp.GradScaler(enabled=True)\n"
        "scaler.load_state_dict({'dynamic': True, **torch.amp.GradScaler('cpu').state_dict()})",
        "nvtx": "torch.npu.mstx.range_end(torch.npu.mstx.range_start('range'))",
        "compile": "torch.compile(model, backend='aot_eager')(x)",
        "apex": "import torch_npu\nstep(torch_npu.optim.NpuFusedAdamW(model.parameters()))",
        "profiler": "with torch_npu.profiler.profile(\n"
        "    activities=[torch_npu.profiler.ProfilerActivity.NPU],\n"
        "    on_trace_ready=torch_npu.profiler.tensorboard_trace_handler('trace'),\n"
        "): model(x)",
    },
}


@pytest.mark.parametrize("card", ON_ONE)
def test_a_script_that_follows_the_remedies_gets_a_go(rehearse, card):
    code = "\n".join([START, *ON_BOTH.values()]).format(card=card)
    done = rehearse(card, "\n".join([code, *ON_ONE[card].values()]), "--strict")
    assert "Verdict: go" in done.stderr


@pytest.mark.parametrize(("card", "tool"), [("hpu", "hl-smi"), ("npu", "npu-smi")])
def test_the_remedy_for_a_status_tool_shows_the_guard_that_gets_a_go(card, tool):
    assert f'if shutil.which("{tool}"):' in get_rule_text("status-tool", card).remedy


def test_the_cards_own_status_tool_is_no_fault_even_on_a_line_with_a_finding(rehearse):
    call = "subprocess.run(['nvidia-smi'] if torch.cuda.is_available() else ['hl-smi'])"
    done = rehearse("hpu", START.format(card="hpu") + call, "--strict", status=1)
    assert "Verdict: unknown" in done.stderr
