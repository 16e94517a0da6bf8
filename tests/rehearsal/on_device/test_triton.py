"""Triton kernels on the Ascend's stand-in. PyTorch is the oracle for their numbers."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from labutils.rehearsal.errors import NotModelled
from labutils.run.errors import convert_exception
from labutils.run.record import ErrorCause

triton = pytest.importorskip("triton")
tl = triton.language
from triton.language.extra import libdevice  # noqa: E402
from triton.language.math import rsqrt  # noqa: E402

DTYPES = [torch.float32, torch.float16, torch.bfloat16]
FITS = 192 * 1024 // 4


@triton.jit
def multiply_add(x, y, out, size, TILE: tl.constexpr):
    at = tl.program_id(0) * TILE + tl.arange(0, TILE)
    a, b = tl.load(x + at, mask=at < size), tl.load(y + at, mask=at < size)
    tl.store(out + at, a * b + a, mask=at < size)


def launch(x, y, tile, kernel=multiply_add):
    out = torch.empty_like(x)
    kernel[lambda meta: [triton.cdiv(meta["size"], tile)]](x, y, out, x.numel(), tile, num_warps=4)
    return out


@given(st.integers(1, 300), st.integers(30, 200), st.sampled_from(DTYPES))
def test_arithmetic_is_pytorchs_for_any_size_tile_and_dtype(size, tile, dtype):
    x, y = torch.randn(2, size, generator=torch.Generator().manual_seed(size)).to(dtype)
    assert torch.equal(launch(x.npu(), y.npu(), tile).cpu(), x * y + x)


@triton.jit
def normalize(x, out, eps, is_on, WIDTH: tl.constexpr):
    row = tl.load(x + tl.arange(0, WIDTH))
    scale = rsqrt(tl.sum(row * row, 0).to(tl.float32) / WIDTH + eps.to(tl.float32))
    tl.store(out + tl.arange(0, WIDTH), tl.where(is_on, libdevice.tanh(row * scale), 0.0))


@pytest.mark.parametrize("dtype", DTYPES)
def test_sums_libdevice_and_scalar_arguments(dtype):
    x = torch.linspace(0.5, 1.5, 4096).to("npu", dtype)
    out = torch.empty_like(x)
    normalize[(1,)](x, out, 0.5, True, 4096)
    wanted = torch.nn.functional.rms_norm(x.float(), [4096], eps=0.5).tanh()
    torch.testing.assert_close(out.float(), wanted, atol=1e-2, rtol=0)


@triton.jit
def masked_product(x, out, size, SIDE: tl.constexpr):
    at = tl.arange(0, SIDE)
    mask = (at[:, None] < size) & (at[None, :] < size) & (tl.program_id(0) < 1)
    offsets = at[:, None] * size + at[None, :]
    tile = tl.load(x + offsets, mask=mask, other=0)
    tl.store(out + offsets, tl.dot(tile, tile), mask=mask)


@pytest.mark.parametrize("side", [16, 256])  # the larger tile is for another buffer
def test_a_matrix_product_in_bfloat16(side):
    x = torch.randint(-3, 4, (10, 10)).to("npu", torch.bfloat16)
    out = torch.empty_like(x)
    masked_product[(1,)](x, out, 10, side)
    assert torch.equal(out, x @ x)


@triton.jit
def combine_masks(out, limit, IS_ON: tl.constexpr):
    at = tl.arange(0, 8)
    mask = (at > 0 and not at == 2 and at < limit) or at == 7 or (IS_ON and at == 2)  # noqa: SIM201
    tl.store(out + at, 1.0, mask=limit > 0 and mask)


@given(st.integers(-1, 9), st.booleans())
def test_and_or_and_not_work_on_each_element(limit, is_on):
    out = torch.zeros(8, device="npu")
    combine_masks[(1,)](out, limit, is_on)
    wanted = [(0 < at < limit and at != 2) or at == 7 or (is_on and at == 2) for at in range(8)]
    assert out.tolist() == [limit > 0 and one for one in wanted]


@triton.jit
def count_up(out, size):
    for at in range(0, size, 2):
        for step in tl.static_range(2):
            tl.store(out + at + step, at.to(tl.float32) + (10, 20)[step])


def test_the_variable_of_a_loop_is_a_tensor_unless_the_loop_is_static():
    out = torch.zeros(4, device="npu")
    count_up[(1,)](out, 4)
    assert out.tolist() == [10, 20, 12, 22]


def test_too_many_programs_are_refused_on_any_axes():
    x = torch.ones(4, device="npu")
    with pytest.raises(RuntimeError, match="coreDim=65536 can't be greater than UINT16_MAX"):
        multiply_add[(256, 256)](x, x, x, 4, 4)
    torch.npu.synchronize()
    assert x.tolist() == [1] * 4


def test_the_most_programs_and_the_variable_that_allows_more(monkeypatch):
    with torch._subclasses.FakeTensorMode():  # so that the programs do not run
        assert launch(*torch.empty(2, 65535, device="npu"), 1).shape == (65535,)
        with pytest.raises(RuntimeError, match="coreDim"):
            launch(*torch.empty(2, 65536, device="npu"), 1)
        monkeypatch.setenv("TRITON_ALL_BLOCKS_PARALLEL", "1")
        assert launch(*torch.empty(2, 65536, device="npu"), 1).shape == (65536,)


def test_a_tile_must_fit_the_buffer_however_little_of_it_is_used():
    x = torch.ones(4, device="npu")
    assert launch(x, x, FITS).tolist() == [2] * 4
    assert launch(x.half(), x.half(), 2 * FITS).tolist() == [2] * 4
    with pytest.raises(Exception, match="ub overflow, requires 1572896 bits while 1572864"):
        launch(x, x, FITS + 1)


def tune(*tiles):
    configs = [triton.Config({"TILE": tile}) for tile in tiles]
    kernel = triton.autotune(configs, key=["size"], restore_value=["out"])(multiply_add)
    x = torch.full((70_000,), 2.0, device="npu")
    kernel[lambda meta: (triton.cdiv(len(x), meta["TILE"]),)](x, x, x, len(x))
    assert x.unique().tolist() == [6]
    return kernel.best_config.kwargs["TILE"]


def test_autotune_takes_the_first_config_that_surely_fits():
    assert tune(2 * FITS, FITS, 8192, 4096) == 8192
    with pytest.raises(Exception, match="ub overflow"):
        tune(2 * FITS, 4 * FITS)
    with pytest.raises(RuntimeError, match="coreDim"):  # a card launches every config
        tune(8192, 1)


def test_a_cpu_tensor_is_refused():
    with pytest.raises(ValueError, match=r"Pointer argument \(at 1\).*y is on the CPU"):
        launch(torch.ones(4, device="npu"), torch.ones(4), 4)


@triton.jit
def copy_without_mask(x, out, TILE: tl.constexpr):
    tl.store(out + tl.arange(0, TILE), tl.load(x + tl.arange(0, TILE) * 2**28))


@triton.jit
def write_through_table(table):
    tl.store(tl.load(table).to(tl.pointer_type(tl.float32)), 7.0)


def test_memory_outside_the_tensors_is_never_touched():
    x, out = torch.ones(1, device="npu"), torch.ones(4, device="npu")
    copy_without_mask[(1,)](x, out, 4)
    assert out.tolist() == [1, 0, 0, 0]
    with pytest.raises(NotModelled, match="writes outside its tensors"):
        copy_without_mask[(1,)](x, out, 8)
    write_through_table[(1,)](torch.tensor([x.data_ptr()], device="npu"))
    assert x.item() == 7


@triton.jit
def use_extension(x):
    tl.extra.cann.extension.sub_vec_id()


@triton.jit
def misspell(x):
    tl.lode(x)


@triton.jit
def leave_loop(x):
    for _ in range(2):
        break


@pytest.mark.parametrize(
    ("kernel", "words"),
    [(use_extension, "sub_vec_id"), (misspell, "lode"), (leave_loop, "statement `break`")],
)
def test_the_interpreters_errors_say_nothing_about_the_card(kernel, words):
    with pytest.raises(NotModelled, match=words):
        kernel[(1,)](torch.ones(1, device="npu"))


def test_the_driver_describes_the_card():
    driver = triton.runtime.driver.active
    assert driver.get_current_target().backend == "npu"
    assert driver.get_active_torch_device() == torch.ones(1).npu().device
    assert driver.utils.get_device_properties(0)["num_vectorcore"] == 48
    assert torch.npu.get_device_properties(0).vector_core_num == 48
    assert triton.testing.do_bench(lambda: torch.ones(1).npu(), warmup=1, rep=1) > 0


def test_a_captured_graph_replays_a_kernel():
    x, graph = torch.ones(4, device="npu"), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        multiply_add[(1,)](x, x, x, 4, 4)
    assert x.tolist() == [1] * 4
    graph.replay()
    graph.replay()
    assert x.tolist() == [6] * 4


@torch.library.triton_op("tests::multiply_add", mutates_args=())
def as_operator(x: torch.Tensor) -> torch.Tensor:
    return launch(x, x, 4, torch.library.wrap_triton(multiply_add))


tuned = triton.autotune([triton.Config({"TILE": 8}), triton.Config({"TILE": 16})], [])(multiply_add)


def launch_tuned(x):
    out = torch.empty_like(x)
    tuned[(1,)](x, x, out, len(x))
    return out


@pytest.mark.parametrize("function", [as_operator, lambda x: launch(x, x, 4), launch_tuned])
def test_torch_compile_runs_a_kernel(function):
    torch.compiler.reset()
    compiled = torch.compile(lambda x: function(x + 1) * 2, fullgraph=function is as_operator)
    assert compiled(torch.ones(6, device="npu")).tolist() == [12] * 6


@pytest.mark.parametrize("function", [lambda x: launch(x, x, 4), launch_tuned])
def test_a_whole_graph_with_a_bare_kernel_is_a_limit_of_the_rehearsal(function):
    torch.compiler.reset()
    with pytest.raises(Exception, match="Dynamo|graph break") as raised:
        torch.compile(function, fullgraph=True)(torch.ones(6, device="npu"))
    assert convert_exception(raised.value).cause is ErrorCause.NOT_MODELLED


def test_a_tracer_never_loses_a_kernel_in_silence():
    from torch.fx.experimental.proxy_tensor import make_fx

    with pytest.raises(NotModelled, match="Tracing"):
        make_fx(lambda x: launch(x, x, 4))(torch.ones(4, device="npu"))
