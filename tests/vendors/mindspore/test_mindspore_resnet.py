"""train_resnet50_mindspore.py. The data is noise in CIFAR's format, so no accuracy is claimed."""

import hashlib
import http.server
import importlib
import json
import math
import os
import runpy
import socket
import sys
import tarfile
import threading
from pathlib import Path

import numpy as np
import pytest

from labutils.course import lessons
from labutils.system import children

pytestmark = pytest.mark.slow
SCRIPT = lessons.FOLDER / "scripts/train_resnet50_mindspore.py"
SIZES = ["--image-size=32", "--batch-size=4"]
SMALL = ["--device=CPU", *SIZES]
# The script with two layers in place of fifty, for the tests that are not about the model.
TINY = f"""
import os, sys
sys.dont_write_bytecode = True
sys.path.insert(0, {str(SCRIPT.parent)!r})
import numpy as np
from mindspore import nn
import train_resnet50_mindspore as script

def tiny():
    global net
    layers = script.conv(3, 2, 3, 8), nn.BatchNorm2d(2), nn.Flatten(), nn.Dense(32, 10)
    net = nn.SequentialCell(*layers)
    return net

script.ResNet50 = tiny
script.main()
np.save("rank" + os.getenv("MS_NODE_ID", "0"), net[3].weight.asnumpy())
"""


@pytest.fixture(scope="module")
def script():
    with pytest.MonkeyPatch.context() as patch:  # by import, since a graph looks its module up
        patch.syspath_prepend(SCRIPT.parent)
        patch.setattr(sys, "dont_write_bytecode", True)
        return importlib.import_module(SCRIPT.stem)


def make_tiny_net(script):
    from mindspore import nn

    layers = script.conv(3, 2, 3, 8), nn.BatchNorm2d(2), nn.Flatten(), nn.Dense(32, 10)
    return nn.SequentialCell(*layers)


@pytest.fixture
def train_here(script, data, tmp_path, monkeypatch, capsys):
    """Run the script's `main` on the tiny model, in this process. Return what it printed."""
    import mindspore as ms

    def train(*options, loss_scale=script.LOSS_SCALE):
        monkeypatch.setattr(script, "LOSS_SCALE", loss_scale)
        # No --device: MindSpore refuses to set it once an earlier test has run a kernel.
        monkeypatch.setattr(sys, "argv", ["train", *SIZES, f"--data={data}", *options])
        script.main()
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(script, "ResNet50", lambda: make_tiny_net(script))
    yield train
    ms.set_context(mode=ms.PYNATIVE_MODE)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cifar")
    records = np.zeros((10_000, 3073), np.uint8)  # MindSpore refuses a shorter file
    records[:] = np.tile(np.random.default_rng(0).integers(0, 256, (10, 3073)), (1000, 1))
    records[:, 0] = np.arange(10_000) % 10
    for name in ("data_batch_1.bin", "test_batch.bin"):
        records.tofile(folder / name)
    return folder


def run(folder, *command, **variables):
    (folder / "tiny.py").write_text(TINY)
    words = [sys.executable, *map(str, command)]
    child = children.run(words, timeout=900, folder=folder, variables=variables)
    assert child.status == 0, child.output
    return child.output


def test_a_step_of_the_whole_model(data, tmp_path):
    output = run(tmp_path, SCRIPT, *SMALL, "--data", data, "--limit=4", "--epochs=1", "--out=o")
    (loss,) = json.loads((tmp_path / "o").read_text())["losses"]
    assert abs(loss - math.log(10)) < 1 and "epoch 1: test accuracy" in output
    assert (tmp_path / "resnet50.ckpt").stat().st_size > 2 * 4 * 23e6  # weights and momentum


def test_resuming_in_another_process(script, train_here, data, tmp_path):
    import mindspore as ms
    from mindspore import nn

    train_here("--limit=8", "--epochs=1")
    path = tmp_path / "resnet50.ckpt"
    first = {name: p.asnumpy().copy() for name, p in ms.load_checkpoint(str(path)).items()}

    net = make_tiny_net(script)
    optimizer = nn.Momentum(net.trainable_params(), [0.1] * 4, 0.9)
    assert script.resume(path, optimizer, net, steps=2) == 1
    for parameter in (*net.get_parameters(), *optimizer.moments):
        assert first[parameter.name].any() and (parameter.asnumpy() == first[parameter.name]).all()
    with pytest.raises(SystemExit, match="another --batch-size"):
        script.resume(path, optimizer, net, steps=3)
    (tmp_path / "cut.ckpt").write_bytes(path.read_bytes()[:-40])
    ms.save_checkpoint(net, str(tmp_path / "other.ckpt"))
    for name, message in {"cut": "incomplete", "other": "not written by", "no": "is no"}.items():
        with pytest.raises(SystemExit, match=message):
            script.resume(tmp_path / f"{name}.ckpt", optimizer, net, steps=2)

    output = run(tmp_path, "tiny.py", *SMALL, "--data", data, "--limit=8", "--epochs=2", "--resume")
    assert "epoch 2:" in output and "epoch 1:" not in output and "not loaded" not in output
    assert int(ms.load_checkpoint(str(path))["global_step"]) == 4


def test_two_ranks_under_msrun_keep_the_same_weights(data, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    msrun = ["-m", "mindspore.parallel.cluster.run", "--worker_num=2", "--local_worker_num=2"]
    msrun += ["--master_addr=127.0.0.1", f"--master_port={port}", "--join=True", "--log_dir=."]
    command = ["tiny.py", *SMALL, "--data", data, "--limit=8", "--epochs=1"]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    run(tmp_path, *msrun, *command, MS_WORKER_IP="127.0.0.1", PATH=path)
    logs = [(tmp_path / f"worker_{rank}.log").read_text() for rank in (0, 1)]
    assert all(f"rank {rank} of 2 on CPU: 2 steps" in logs[rank] for rank in (0, 1))
    losses = {log.split("loss is ")[1].split()[0] for log in logs}
    assert len(losses) == 2  # each saw its own images
    assert (np.load(tmp_path / "rank0.npy") == np.load(tmp_path / "rank1.npy")).all()


def test_bad_data_folders(script, data, tmp_path):
    def refusal(folder, limit=4):
        with pytest.raises(SystemExit) as stop:
            script.find_data(folder, limit)
        return stop.value.code

    assert "no folder" in refusal(tmp_path / "absent")
    assert "data_batch_1.bin is missing" in refusal(tmp_path)
    assert "data_batch_2.bin is missing" in refusal(data, limit=None)
    (tmp_path / "data_batch_1").touch()
    assert "Python version" in refusal(tmp_path)
    (tmp_path / "data_batch_1.bin").write_bytes(b"\0" * 3073)
    assert "3,073 bytes" in refusal(tmp_path)
    (tmp_path / "data_batch_1.bin").write_bytes(b"x" * 30_730_000)
    assert "labels above 9" in refusal(tmp_path)


def test_an_earlier_checkpoint_is_not_replaced(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["train", "--data=."])
    (tmp_path / "resnet50.ckpt").touch()
    with pytest.raises(SystemExit):
        script.parse_args()
    assert "Add --resume" in capsys.readouterr().err


def test_the_download(script, data, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with tarfile.open(tmp_path / "archive", "w:gz", compresslevel=1) as archive:
        archive.add(data / "test_batch.bin", f"{script.UNPACKED}/{script.FILES[0]}")
        for name in script.FILES[1:]:
            link = tarfile.TarInfo(f"{script.UNPACKED}/{name}")
            link.type, link.linkname = tarfile.LNKTYPE, f"{script.UNPACKED}/{script.FILES[0]}"
            archive.addfile(link)
    content, asked = (tmp_path / "archive").read_bytes(), []
    right, folder = hashlib.sha256(content).hexdigest(), tmp_path / "data"

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(404 if self.path == "/gone" else 200)
            self.send_header("Content-Length", len(content))
            self.end_headers()
            self.wfile.write({"/whole": content, "/cut": content[:100]}.get(self.path, b""))

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            for path, sha256, message in [
                ("/gone", right, "404"),
                ("/cut", right, "stopped after 100"),
                ("/whole", script.SHA256, "SHA-256 is " + right),
            ]:
                with pytest.raises(SystemExit, match=message):
                    script.fetch_data(folder, url + path, sha256)
                assert not list(folder.iterdir())
            asked.clear()
            for _ in range(2):
                script.fetch_data(folder, f"{url}/whole", right)
        finally:
            server.shutdown()
    assert asked == ["/whole"] and "100%" in capsys.readouterr().err
    assert script.find_data(folder, None) == folder / script.UNPACKED


def test_published_weights_give_the_same_logits(script):
    import huggingface_hub
    import mindspore as ms
    import torch
    from safetensors.torch import load_file
    from sklearn.datasets import load_sample_images

    from labutils.parity import compare, copy_weights

    try:
        path = huggingface_hub.hf_hub_download("timm/resnet50.a1_in1k", "model.safetensors")
    except OSError as error:
        pytest.skip(f"cannot fetch timm/resnet50.a1_in1k; offline? ({type(error).__name__})")
    model = runpy.run_path(str(Path(__file__).parents[3] / "tools/torch_resnet.py"))["resnet50"]()
    model.eval().load_state_dict(load_file(path))
    net = script.ResNet50(1000)
    copy_weights(model, net)

    photographs = torch.tensor(np.stack(load_sample_images().images)).permute(0, 3, 1, 2) / 255
    square = photographs[..., 106:533]
    images = torch.nn.functional.interpolate(square, 128, mode="bicubic", antialias=True)
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    images = ((images - mean) / std).contiguous()
    with torch.no_grad():
        expected = model(images)
    actual = torch.tensor(net(ms.Tensor(images.numpy())).asnumpy())
    assert (expected - actual).abs().max() < 1e-4
    assert torch.equal(expected.topk(5).indices, actual.topk(5).indices)
    assert expected.softmax(1).max() > 0.3  # real weights on a real picture: not two flat guesses
    result = compare(model, net, images[:1, :, :64, :64])
    assert result.ok and len(result.rows) > 150, result


def test_a_step_that_overflows_is_skipped_and_the_run_can_be_resumed(train_here, tmp_path):
    import mindspore as ms

    output = train_here("--limit=64", "--lr=0.01", "--epochs=1", loss_scale=2.0**20)
    state = ms.load_checkpoint(str(tmp_path / "resnet50.ckpt"))
    skipped = output.count("overflowed")
    assert 0 < skipped < 16 and float(state["scale_sense"]) == 2.0 ** (20 - skipped)
    assert all(np.isfinite(parameter.asnumpy()).all() for parameter in state.values())
    assert state["moments.3.weight"].asnumpy().any()  # the other steps were taken
    assert "epoch 2:" in train_here("--limit=64", "--lr=0.01", "--epochs=2", "--resume")


def test_a_run_that_diverges_keeps_the_last_good_checkpoint(train_here, tmp_path):
    train_here("--limit=16", "--epochs=1")
    good = (tmp_path / "resnet50.ckpt").read_bytes()
    with pytest.raises(SystemExit, match=r"is not finite, so resnet50\.ckpt was not written"):
        train_here("--limit=16", "--epochs=2", "--resume", "--lr=1e30")
    assert (tmp_path / "resnet50.ckpt").read_bytes() == good
