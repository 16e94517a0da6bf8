"""Lesson 12's check translates two CUDA kernels. Here their real source runs, as C++."""

import ctypes
import importlib
import shutil
import subprocess

import pytest
import torch

from labutils.course import lessons

FILES = lessons.get("12").files
ONE_THREAD_AT_A_TIME = """
#define __global__
struct { long x, y; } blockIdx, blockDim{3, 1}, threadIdx;
%s
extern "C" void run(double* x, double* rate, double* h, double* grad_h, double* grad_x,
                    double* grad_rate, long batch, long tokens, long channels) {
  for (blockIdx.x = 0; blockIdx.x < batch; blockIdx.x++)
    for (blockIdx.y = 0; blockIdx.y * blockDim.x < channels; blockIdx.y++)
      for (threadIdx.x = 0; threadIdx.x < blockDim.x; threadIdx.x++) {
        forward_kernel(x, rate, h, tokens, channels);
        backward_kernel(grad_h, h, rate, grad_x, grad_rate, tokens, channels);
      }
}
"""


@pytest.mark.skipif(not shutil.which("g++"), reason="there is no C++ compiler")
def test_the_translation_gives_what_the_kernels_do(tmp_path, monkeypatch):
    kernels = (FILES / "decay_cuda.cu").read_text().partition("// The host's functions.")[0]
    (tmp_path / "k.cpp").write_text(ONE_THREAD_AT_A_TIME % kernels)
    subprocess.run(["g++", "-shared", "-fPIC", "-o", "k.so", "k.cpp"], cwd=tmp_path, check=True)
    monkeypatch.syspath_prepend(FILES)
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    translation = importlib.import_module("prove_decay")
    torch.manual_seed(0)
    for _, *tensors in translation.list_cases():
        x, rate, grad_h = (tensor.double().contiguous() for tensor in tensors)
        h, grad_x, grad_rate = torch.zeros_like(x), torch.zeros_like(x), x[:, 0].clone()
        pointers = [ctypes.c_void_p(t.data_ptr()) for t in (x, rate, h, grad_h, grad_x, grad_rate)]
        ctypes.CDLL(tmp_path / "k.so").run(*pointers, *map(ctypes.c_long, x.shape))
        torch.testing.assert_close(translation.run_forward_kernel(x, rate), h)
        translated = translation.run_backward_kernel(grad_h, h, rate)
        torch.testing.assert_close(translated, (grad_x, grad_rate.sum(0)))
