"""libgnaw's readers and writers of tensor files, against those of PyTorch, NumPy and safetensors."""

import collections
import ctypes
import os
import zipfile

import internal
import numpy as np
import pytest
import safetensors.torch
import torch
from gnaw import native
from gnaw.case import tensors
from gnaw.errors import GnawError


class Saved(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char_p), ("tensor", native.GnawTensor)]


class SavedList(ctypes.Structure):
    _fields_ = [("items", ctypes.POINTER(ctypes.POINTER(Saved))), ("length", ctypes.c_uint)]


def write_pt(path, view):
    internal.call("gnaw_pt_write", path, ctypes.byref(view))


write_npy = native.gnaw_npy_write
DTYPES = {
    internal.call("gnaw_dtype_find", tensors.dtype_name(dtype)).value: dtype
    for dtype in vars(torch).values()
    if isinstance(dtype, torch.dtype) and tensors.find_dtype(dtype)
}
pytestmark = pytest.mark.filterwarnings("ignore")


def copy_of(view):
    shape, stride, dtype = view.shape[: view.rank], view.stride[: view.rank], DTYPES[view.dtype]
    if 0 in shape:
        return torch.empty(shape, dtype=dtype)
    span = 1 + sum((size - 1) * step for size, step in zip(shape, stride, strict=True))
    data = bytearray(ctypes.string_at(view.data, span * dtype.itemsize))
    return torch.frombuffer(data, dtype=dtype).as_strided(shape, stride)


def read(path):
    found = internal.call("gnaw_saved_read", path, None, result=ctypes.POINTER(SavedList))
    items = [item.contents for item in found.contents.items[: found.contents.length]]
    result = {item.name.decode(): copy_of(item.tensor) for item in items}
    internal.LIBRARY.g_ptr_array_unref(found)
    return result


def content(tensor):
    plain = tensor.detach().resolve_conj().resolve_neg()
    bits = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}.get(plain.itemsize, plain.dtype)
    return tensor.dtype, tensor.shape, plain.view(bits).tolist()


def layouts(dtype):
    base = (torch.arange(24 * dtype.itemsize) % (2 if dtype == torch.bool else 61)).to(torch.uint8)
    base = base.view(dtype).view(2, 3, 4)
    return [
        base,
        base.permute(2, 0, 1),
        base[1:, :, ::2],
        base[0, 0].expand(3, 4),
        base[1, 2, 3],
        base[:, :0],
    ]


@pytest.mark.parametrize("dtype", DTYPES.values(), ids=str)
def test_pt_files_go_both_ways(tmp_path, dtype):
    path = tmp_path / "é x.pt"
    for tensor in layouts(dtype):
        write_pt(path, tensors.view(tensor))
        assert content(torch.load(path, weights_only=True)) == content(tensor)
        assert content(torch.load(path, weights_only=True, mmap=True)) == content(tensor)
        assert content(read(path)[""]) == content(tensor)
        with zipfile.ZipFile(path) as archive:
            assert archive.testzip() is None
        torch.save(tensor, path)
        assert content(read(path)[""]) == content(tensor)
    assert os.listdir(tmp_path) == [path.name]


def test_equal_tensors_give_equal_files_with_their_strides(tmp_path):
    tensor = torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last)
    write_pt(tmp_path / "a.pt", tensors.view(tensor))
    write_pt(tmp_path / "b.pt", tensors.view(tensor.clone()))
    assert (tmp_path / "a.pt").read_bytes() == (tmp_path / "b.pt").read_bytes()
    assert torch.load(tmp_path / "a.pt").stride() == tensor.stride()


class Tagged(torch.Tensor):
    pass


Pair = collections.namedtuple("Pair", "left right")


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize("is_zip", [True, False])
def test_tensors_are_found_in_any_container(tmp_path, protocol, is_zip):
    model = torch.nn.Sequential(torch.nn.Linear(2, 3))
    x, z = torch.randn(4), torch.randn(3, dtype=torch.complex64)
    loop = [x]
    loop.append(loop)
    saved = {
        "state": model.state_dict(),
        "list": [1.5, x, (None, x[1:], b"bytes", 2**80, {1, 2})],
        7: model[0].weight,
        "pair": Pair(x, "text"),
        "subclass": x.as_subclass(Tagged),
        "signs": [z.conj(), torch._neg_view(x)],
        "module": model[0],
        "loop": loop,
    }
    expected = {
        "state.0.weight": model[0].weight,
        "state.0.bias": model[0].bias,
        "list.1": x,
        "list.2.1": x[1:],
        "7": model[0].weight,
        "pair.0": x,
        "subclass": x,
        "signs.0": z.conj(),
        "signs.1": -x,
        "module._parameters.weight": model[0].weight,
        "module._parameters.bias": model[0].bias,
        "loop.0": x,
    }
    torch.save(saved, tmp_path / "a.pt", pickle_protocol=protocol, _use_new_zipfile_serialization=is_zip)
    found = read(tmp_path / "a.pt")
    assert [(name, content(t)) for name, t in found.items()] == [(n, content(t)) for n, t in expected.items()]


def test_reading_executes_nothing(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "executed"),)

    torch.save([Payload(), torch.ones(1)], tmp_path / "a.pt")
    assert list(read(tmp_path / "a.pt")) == ["1"]
    assert not (tmp_path / "executed").exists()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int64, torch.float8_e4m3fn], ids=str)
def test_files_of_the_debug_printer_are_read(tmp_path, dtype):
    """AOTInductor's printer saves with the C++ pickler, and so does this."""
    tensor = layouts(dtype)[1]
    (tmp_path / "a.pt").write_bytes(torch._C._pickle_save(tensor))
    assert content(read(tmp_path / "a.pt")[""]) == content(tensor)


def test_a_file_that_was_zipped_anew_is_read(tmp_path):
    torch.save(torch.arange(1000), tmp_path / "a.pt")
    with (
        zipfile.ZipFile(tmp_path / "a.pt") as old,
        zipfile.ZipFile(tmp_path / "b.pt", "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name))
    assert read(tmp_path / "b.pt")[""].tolist() == list(range(1000))


def test_a_flipped_bit_is_an_error_that_names_the_tensor(tmp_path):
    torch.save({"weight": torch.full((64,), 65, dtype=torch.uint8)}, tmp_path / "a.pt")
    (tmp_path / "a.pt").write_bytes((tmp_path / "a.pt").read_bytes().replace(b"A" * 64, b"A" * 63 + b"C"))
    with pytest.raises(GnawError, match=r"a\.pt: tensor weight: data/0 is corrupt"):
        read(tmp_path / "a.pt")


@pytest.mark.parametrize(
    "code", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]
)
def test_npy_files_go_both_ways(tmp_path, code):
    path = tmp_path / "a.npy"
    for tensor in layouts(torch.from_numpy(np.zeros(1, code)).dtype):
        write_npy(path, tensors.view(tensor))
        assert content(torch.from_numpy(np.load(path))) == content(tensor)
        array = tensor.numpy()
        for variant in array, array.copy(order="F"), array.astype(array.dtype.newbyteorder(">")):
            for version in (1, 0), (2, 0), (3, 0):
                with path.open("wb") as file:
                    np.lib.format.write_array(file, variant, version)
                assert content(read(path)[""]) == content(tensor)


@pytest.mark.parametrize("array", [np.array([{}]), np.array(["text"]), np.zeros(1, "f4,f4")], ids=str)
def test_npy_files_without_plain_numbers_are_refused(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(GnawError, match="not numbers"):
        read(tmp_path / "a.npy")


def test_a_npy_file_that_was_copied_as_text_is_refused(tmp_path):
    path = tmp_path / "a.npy"
    np.save(path, np.ones(2))
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    with pytest.raises(GnawError, match="17 bytes of data, not 16: it is damaged"):
        read(path)


@pytest.mark.parametrize("write", [write_pt, write_npy])
def test_a_failed_write_names_the_file(tmp_path, write):
    with pytest.raises(GnawError, match="cannot write .*absent/a.*No such file"):
        write(tmp_path / "absent" / "a", tensors.view(torch.ones(1)))


def test_safetensors_files_are_read(tmp_path):
    unsupported = ("bits", "complex32", "complex128")
    dtypes = [dtype for dtype in DTYPES.values() if not any(word in str(dtype) for word in unsupported)]
    saved = {f"{dtype} {i}": layouts(dtype)[i].clone() for dtype in dtypes for i in (0, 5)}
    safetensors.torch.save_file(saved | {"é": torch.tensor(2.5)}, tmp_path / "a", {"format": "pt"})
    found = read(tmp_path / "a")
    assert found.pop("é").item() == 2.5
    assert {name: content(t) for name, t in found.items()} == {name: content(t) for name, t in saved.items()}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "tensor w: the file is truncated"),
        (lambda data: data[:20], "it is truncated"),
        (lambda data: data + b"\n", "9 bytes of data, not 8"),
        (lambda data: data.replace(b"[2]", b"[3]"), "tensor w: its data_offsets do not fit its shape"),
        (lambda data: data.replace(b":", b";"), "its header: not valid JSON"),
    ],
)
def test_a_damaged_safetensors_file_is_refused(tmp_path, damage, message):
    (tmp_path / "a").write_bytes(damage(safetensors.torch.save({"w": torch.ones(2)})))
    with pytest.raises(GnawError, match=message):
        read(tmp_path / "a")


ARRAYS = {
    "plain": np.arange(200, 224, dtype="f4").reshape(2, 3, 4) / 7,
    "a/fortran": np.arange(6, dtype=">i2").reshape(2, 3).copy(order="F"),
    "permuted": np.arange(24).reshape(2, 3, 4).transpose(1, 2, 0),
    "scalar": np.float16(1.5),
    "empty": np.zeros((0, 2), "c8"),
}


def expect_arrays(path):
    assert {name: (t.shape, t.tolist()) for name, t in read(path).items()} == {
        name: (array.shape, array.tolist()) for name, array in ARRAYS.items()
    }


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_files_are_read(tmp_path, save):
    save(tmp_path / "a.npz", **ARRAYS, words=np.array(["text"]))
    expect_arrays(tmp_path / "a.npz")
    (tmp_path / "a.npz").write_bytes((tmp_path / "a.npz").read_bytes()[:-30])
    with pytest.raises(GnawError, match="truncated"):
        read(tmp_path / "a.npz")


def test_an_npz_of_zeros_is_no_zip_bomb(gnaw, tmp_path):
    np.savez_compressed(tmp_path / "a.npz", np.zeros(1 << 26, "u1"))
    assert "arr_0: uint8[67108864]  min 0  max 0" in gnaw("show", "a.npz").stdout


@pytest.mark.parametrize("protocol", [2, 3, 5])
def test_arrays_in_a_pt_are_read(tmp_path, protocol):
    torch.save(ARRAYS, tmp_path / "a.pt", pickle_protocol=protocol)
    expect_arrays(tmp_path / "a.pt")


@pytest.mark.parametrize(("dtype", "count"), [(torch.quint4x2, 16), (torch.quint2x4, 4)], ids=str)
def test_quantised_numbers_of_less_than_a_byte_are_read(gnaw, tmp_path, dtype, count):
    numbers = (torch.arange(15) * 7 % count).view(3, 5)
    torch.save(torch.quantize_per_tensor((numbers - 1) * 0.5, 0.5, 1, dtype), tmp_path / "a.pt")
    assert read(tmp_path / "a.pt")[""].tolist() == numbers.tolist()
    assert f"[3, 5] ({tensors.dtype_name(dtype)}, scale 0.5, zero point 1)" in gnaw("show", "a.pt").stdout
