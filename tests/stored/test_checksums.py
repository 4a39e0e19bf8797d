"""A corrupted file raises a `ValueError` that names it, or loads with identical content."""

import json
import random
from pathlib import Path

import msgspec
import pytest
import torch

import royalegym as rg
from royalegym.core.file_io import FileHeader
from royalelearn.storage import serialization

SAMPLE_DIRECTORY = Path(__file__).parent / "1.0"
EDGE_BYTES = 90
"""The byte count at each end of a file that covers its format, version and checksum fields."""


def save_pool(pool, path):
    return pool.save(path)


def save_snapshots(snapshots, path):
    return rg.save_snapshots(path, snapshots)


FORMATS = {
    "pool.msgpack": (rg.OpponentPool.load, save_pool),
    "positions.msgpack": (rg.load_snapshots, save_snapshots),
    "trace.msgpack": (rg.load_trace, rg.save_trace),
    "trace.json": (rg.load_trace, rg.save_trace),
}


def flip_bit(data, bit_index):
    corrupted = bytearray(data)
    corrupted[bit_index // 8] ^= 1 << bit_index % 8
    return bytes(corrupted)


@pytest.mark.parametrize("name", FORMATS)
def test_bit_flip_is_detected(name, tmp_path):
    load, save = FORMATS[name]
    path = save(load(SAMPLE_DIRECTORY / name), tmp_path / name)
    data = path.read_bytes()
    assert save(load(path), path).read_bytes() == data
    random_bits = random.Random(0).sample(range(8 * len(data)), 300)
    for bit_index in (*range(-8 * EDGE_BYTES, 8 * EDGE_BYTES), *random_bits):
        path.write_bytes(flip_bit(data, bit_index))
        with pytest.raises(ValueError, match=name):
            load(path)


@pytest.mark.parametrize("name", ["pool.msgpack", "trace.json"])
def test_version_2_sample_loads_like_version_1(name, tmp_path):
    load, save = FORMATS[name]
    expected = save(load(SAMPLE_DIRECTORY / name), tmp_path / name).read_bytes()
    sample_path = SAMPLE_DIRECTORY.with_name("checksummed") / name
    assert save(load(sample_path), tmp_path / name).read_bytes() == expected


def unpack_tensors(data):
    return serialization.decode_tensor_file(data, Path("bot.safetensors"), FileHeader, "test", 1)


def test_bit_flip_in_tensor_file_is_detected():
    # The file includes an empty tensor, because a bit flip can change that tensor's shape without
    # changing the size of its data.
    data = serialization.encode_tensor_file(
        FileHeader("test", 1), {"weight": torch.ones(2, 3), "empty": torch.ones(0, 4)}
    )
    assert unpack_tensors(data)[1]["empty"].shape == (0, 4)
    for bit_index in range(8 * len(data)):
        with pytest.raises(ValueError, match=r"bot\.safetensors"):
            unpack_tensors(flip_bit(data, bit_index))


@pytest.mark.parametrize(("old", "new"), [(b"[2,3]", b"[3,2]"), (b"F32", b"I32")])
def test_changed_tensor_dtype_or_shape_is_detected(old, new):
    data = serialization.encode_tensor_file(FileHeader("test", 1), {"weight": torch.ones(2, 3)})
    with pytest.raises(ValueError, match="dtype or shape"):
        unpack_tensors(data.replace(old, new, 1))


@pytest.fixture
def trace():
    trace = rg.load_trace(SAMPLE_DIRECTORY / "trace.json")
    trace.header = msgspec.structs.replace(trace.header, run="défense </b>")
    return trace


@pytest.mark.parametrize("options", [{"indent": 4}, {"indent": "\t", "sort_keys": True}])
def test_reformatted_json_trace_loads(trace, options, tmp_path):
    path = rg.save_trace(trace, tmp_path / "battle.JSON")
    document = json.loads(path.read_bytes())
    assert {"header", "steps", "frames", "result"} < document.keys()
    path.write_text(json.dumps(document, **options) + "\n\n", "utf-8-sig", newline="\r\n")
    assert rg.load_trace(path) == trace


def test_edited_json_trace_loads_only_as_version_1(trace, tmp_path):
    path = rg.save_trace(trace, tmp_path / "battle.json")
    document = json.loads(path.read_bytes())
    document["header"]["run"] = "edited"
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="checksum does not match"):
        rg.load_trace(path)
    del document["checksum"]
    path.write_text(json.dumps(document | {"version": 1}))
    assert rg.load_trace(path).header.run == "edited"


@pytest.mark.parametrize("name", ["pool.msgpack", "positions.msgpack"])
def test_messagepack_file_with_json_suffix_loads(name, tmp_path):
    load, save = FORMATS[name]
    path = tmp_path / "saved.json"
    path.write_bytes((SAMPLE_DIRECTORY / name).read_bytes())
    assert len(load(save(load(path), path))) == len(load(SAMPLE_DIRECTORY / name)) > 0


def test_renamed_json_trace_error_names_the_suffix(trace, tmp_path):
    path = rg.save_trace(trace, tmp_path / "battle.json").rename(tmp_path / "battle.txt")
    with pytest.raises(ValueError, match=r"battle\.txt.*\.json file is read as JSON"):
        rg.load_trace(path)
