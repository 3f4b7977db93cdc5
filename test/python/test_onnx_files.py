"""Models as exporters really write them."""

import json
import random
import tracemalloc

import numpy as np
import onnx
import pytest
from onnx import TensorProto, external_data_helper, helper

import pumice
from pumice._ir import sizes
from pumice._onnx.files import read_model
from pumice._onnx.importer import ImportOptions
from pumice._onnx.model import OnnxModel as HeldModel
from support.compare import find_mismatch
from support.onnx_model import OnnxModel
from support.tools import PUMICE, refuse, succeed


def import_file(path):
    return HeldModel.read(path).to_ir(ImportOptions())


def build_layer():
    model = OnnxModel()
    product = model.node("MatMul", model.input(2, 8, name="x"), model.weight(8, 6, name="w"))
    model.case("Relu", model.node("Add", product, model.weight(6, name="b")))
    return model


def list_weights_as_inputs(proto):
    for tensor in proto.graph.initializer:
        proto.graph.input.append(helper.make_tensor_value_info(tensor.name, 1, tensor.dims))


def store_numbers_in_typed_fields(proto):
    for tensor in proto.graph.initializer:
        tensor.float_data.extend(np.frombuffer(tensor.raw_data, "<f4"))
        tensor.ClearField("raw_data")


def store_weights_in_nodes(proto):
    for tensor in proto.graph.initializer:
        proto.graph.node.append(helper.make_node("Constant", [], [tensor.name], value=tensor))
    proto.graph.ClearField("initializer")


def spell_out_the_domain(proto):
    for item in (*proto.opset_import, *proto.graph.node):
        item.domain = "ai.onnx"


def declare_a_wrong_output_shape(proto):
    output = proto.graph.output[0]
    output.CopyFrom(helper.make_tensor_value_info(output.name, 1, ["x_dim_0", 1]))


VARIANTS = {
    "weights_as_inputs": list_weights_as_inputs,
    "typed_fields": store_numbers_in_typed_fields,
    "constant_nodes": store_weights_in_nodes,
    "named_domain": spell_out_the_domain,
    "wrong_output_shape": declare_a_wrong_output_shape,
    "unsorted_nodes": lambda proto: proto.graph.node.reverse(),
    "unused_domain": lambda proto: proto.opset_import.add(domain="com.microsoft", version=1),
    "repeated_output": lambda proto: proto.graph.output.append(proto.graph.output[0]),
}


def read_import(module, folder):
    folder.mkdir()
    module.save(folder / "model.mlir")
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_import_alike(tmp_path, variant):
    model = build_layer()
    plain = read_import(model.to_module(tmp_path), tmp_path / "plain")
    VARIANTS[variant](model.proto)
    assert read_import(model.to_module(tmp_path), tmp_path / "variant") == plain


def save_with_external_weight(model, folder, location):
    """At an odd offset."""
    folder.mkdir()
    tensor = model.graph.initializer[0]
    (folder / "weights.bin").write_bytes(b"odd" + tensor.raw_data)
    external_data_helper.set_external_data(tensor, "weights.bin", 3, len(tensor.raw_data))
    tensor.external_data[0].value = location
    tensor.ClearField("raw_data")
    (folder / "model.onnx").write_bytes(model.proto.SerializeToString())
    return folder / "model.onnx"


def test_external_data_from_another_folder(tmp_path):
    model = build_layer()
    plain = read_import(model.to_module(tmp_path), tmp_path / "plain")
    path = save_with_external_weight(model, tmp_path / "elsewhere", "weights.bin")
    assert read_import(import_file(path), tmp_path / "external") == plain


def test_a_download_cache_of_links(tmp_path):
    model = build_layer()
    plain = read_import(model.to_module(tmp_path), tmp_path / "plain")
    blobs = save_with_external_weight(model, tmp_path / "blobs", "weights.bin").parent
    (tmp_path / "snapshot").mkdir()
    for index, name in enumerate(["model.onnx", "weights.bin"]):
        (tmp_path / "snapshot" / name).symlink_to((blobs / name).rename(blobs / str(index)))
    module = import_file(tmp_path / "snapshot/model.onnx")
    assert read_import(module, tmp_path / "linked") == plain


def build_large_layers():
    model = OnnxModel()
    x = model.node("MatMul", model.input(1, 1000), model.weight(1000, 1000, name="w"))
    model.case("MatMul", model.node("Add", x, model.weight(1000)), model.weight(1000, 20))
    # onnx.load leaves this behind, and it follows the bytes in the file.
    model.graph.initializer[0].data_location = TensorProto.DEFAULT
    return model


@pytest.mark.parametrize("variant", ["weights_as_inputs", "constant_nodes"])
def test_large_tensors_stay_in_the_file(tmp_path, variant):
    model = build_large_layers()
    VARIANTS[variant](model.proto)
    plain, path = read_import(model.to_module(tmp_path), tmp_path / "plain"), model.save(tmp_path)
    assert read_model(path)[0].ByteSize() < 10_000
    tracemalloc.start()
    module = import_file(path)
    module.save(tmp_path / "model.mlir")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 10
    assert read_import(module, tmp_path / "mapped") == plain


def test_damaged_large_files_import_or_raise_a_pumice_error(tmp_path):
    model = OnnxModel()
    model.case("Relu", model.weight(20_000))
    intact, refused = model.proto.SerializeToString(), 0
    structure = [*range(100), *range(len(intact) - 30, len(intact))]
    damaged = [intact[:i] + byte + intact[i + 1 :] for i in structure for byte in (b"\1", b"\xff")]
    for data in [*damaged, *(intact[:i] for i in structure[::5])]:
        (tmp_path / "model.onnx").write_bytes(data)
        try:
            import_file(tmp_path / "model.onnx")
        except pumice.Error:
            refused += 1
    assert refused > 100


def test_external_data_past_4_gib(tmp_path):
    model = build_layer()
    plain = read_import(model.to_module(tmp_path), tmp_path / "plain")
    tensor, offset = model.graph.initializer[0], 2**32 + 1
    with (tmp_path / "sparse.bin").open("wb") as file:
        file.seek(offset)
        file.write(tensor.raw_data)
    external_data_helper.set_external_data(tensor, "sparse.bin", offset)
    tensor.ClearField("raw_data")
    assert read_import(model.to_module(tmp_path), tmp_path / "external") == plain


@pytest.mark.parametrize("fault", ["short", "missing", "outside", "absolute", "link"])
def test_bad_external_data(tmp_path, fault):
    outside = tmp_path / "outside.bin"
    outside.write_bytes(bytes(1000))
    locations = {"missing": "gone.bin", "outside": "../outside.bin", "absolute": str(outside)}
    location = locations.get(fault, "weights.bin")
    path = save_with_external_weight(build_layer(), tmp_path / "model", location)
    (path.parent / "weights.bin").write_bytes(bytes(100))
    if fault == "link":
        (path.parent / "weights.bin").unlink()
        (path.parent / "weights.bin").symlink_to(outside)
    with pytest.raises(pumice.FileError) as caught:
        import_file(path)
    assert "tensor 'w'" in str(caught.value) and location in str(caught.value)


def test_damaged_files_import_or_raise_a_pumice_error(tmp_path):
    model = OnnxModel()
    x = model.node("Conv", model.input(1, 1, 4), model.weight(2, 1, 1), pads=[1, 0], group=1)
    x = model.node("Reshape", model.node("MaxPool", x, kernel_shape=[2]), [0, -1])
    model.case("Softmax", model.node("Slice", x, [1], [5], [1]), axis=1)
    helper.set_model_props(model.proto, {"key": "value"})
    intact, rng, refused = model.proto.SerializeToString(), random.Random(0), 0
    for attempt in range(1500):
        data = bytearray(intact)
        data[rng.randrange(len(data))] = rng.choice([0, 1, 2, 7, 127, 255, rng.randrange(256)])
        (tmp_path / "model.onnx").write_bytes(data[: attempt if attempt < len(data) else None])
        try:
            import_file(tmp_path / "model.onnx").save(tmp_path / "model.mlir")
        except pumice.Error:
            refused += 1
    assert refused > 500


def test_awkward_names(tools):
    names = ['a "quoted"\\name', "x=@1,2:0", "--größe 画像", "new\nline %0 {}"]
    model = OnnxModel()
    x = model.input(names[2], 40, name=names[0])
    y = model.node(
        "Add", x, model.weight(40, name="__metadata__"), outputs=[names[1]], name=names[3]
    )
    model.case("Mul", y, model.weight(40, name=names[3]), outputs=[names[2]], name=names[0])
    model.output(y)
    helper.set_model_props(model.proto, dict.fromkeys(names, names[3]))
    model.feed(x, 3, 40)
    folder = tools.folder / "a folder; $(with) 'quotes'"
    folder.mkdir()
    module = folder / "-é.pumice"
    succeed(*PUMICE, "compile", model.save(folder), "-o", module, f"--dim={names[2]}=1..4")

    description = tools.describe(module)
    assert description["metadata"] == dict.fromkeys(names, names[3])
    assert description["dimensions"][0]["name"] == names[2]
    nodes = description["programs"][0]["entry_plans"][0]["dispatches"][0]["nodes"]
    assert names[3] in nodes
    np.save(folder / "x.npy", model.feeds[x])
    outputs = [f"--output={names[i]}=@{folder}/{i}.npy" for i in (1, 2)]
    succeed("pumice-run", module, f"--input={x}=@{folder}/x.npy", *outputs)
    for index, want in zip((2, 1), model.run_reference(), strict=True):
        assert find_mismatch(np.load(folder / f"{index}.npy"), want) is None


def input_shapes(model, folder, **options):
    module = model.to_module(folder, **options)
    return [sizes.describe(x.shape) for x in module.functions[0].inputs]


def test_ways_to_give_sizes(tmp_path):
    model = OnnxModel()
    model.output(model.input("batch", -1, name="ids:0"), model.input("batch", 3, name="mask"))
    assert input_shapes(model, tmp_path, shapes=["ids:0=2x5"]) == ["[2, 5]", "[2, 3]"]
    dims = ["batch=4", "ids:0:1=0..8"]
    assert input_shapes(model, tmp_path, dims=dims) == ["[4, ids:0:1]", "[4, 3]"]
    dims = ["mask:0=1..8", "ids:0:1=7"]
    assert input_shapes(model, tmp_path, dims=dims) == ["[mask:0, 7]", "[mask:0, 3]"]


def test_one_symbol_for_every_unknown_size(tmp_path):
    model = OnnxModel()
    model.output(model.input("?", 3, "?", name="x"))
    assert input_shapes(model, tmp_path, shapes=["x=1x3x32"]) == ["[1, 3, 32]"]


def test_outputs_cut_the_graph(tmp_path):
    model = OnnxModel()
    first = model.node("Relu", model.input(4, name="x"), outputs=["a,b"])
    second = model.node("Neg", first)
    model.case("Add", model.node("Det", second), model.input("unbounded"))
    [main] = model.to_module(tmp_path, outputs=[f"{second},x", first]).functions
    assert [x.name for x in main.inputs] == ["x"]
    assert list(main.outputs) == [second, "x", first]


def test_a_very_deep_graph(tmp_path):
    model = OnnxModel()
    x = model.input(1)
    for _ in range(5000):
        x = model.node("Relu", x)
    model.output(x)
    model.to_module(tmp_path).save(tmp_path / "model.mlir")
    assert (tmp_path / "model.mlir").read_text().count("relu") == 5000


def test_weights_of_every_type(tools, device):
    model = OnnxModel()
    for dtype in (np.float16, np.float64, np.int8, np.uint8, np.uint16, np.uint64, np.bool_):
        model.case("Transpose", model.weight(5, 8, low=0, high=120, dtype=dtype))
    narrow = helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16)
    model.case("Cast", model.weight(40, dtype=narrow), to=TensorProto.FLOAT)
    wanted = [onnx.numpy_helper.to_array(tensor).T for tensor in model.graph.initializer]
    wanted[-1] = wanted[-1].astype(np.float32)
    model.check_run(tools, model.compile(tools, device), wanted)


def test_safetensors_with_a_header_of_odd_length(tools, device):
    model = build_layer()
    model.to_module(tools.folder).save(tools.folder / "model.mlir")
    path = tools.folder / "model.safetensors"
    data = path.read_bytes()
    end = 8 + int.from_bytes(data[:8], "little")
    header = json.dumps(json.loads(data[8:end])).encode()
    header += b" " * (1 - len(header) % 2)
    path.write_bytes(len(header).to_bytes(8, "little") + header + data[end:])
    model.check_run(tools, tools.compile(tools.folder / "model.mlir", device))


def test_npy_as_numpy_writes_it(tools, device):
    model = OnnxModel()
    shapes = [(3, 4), (3, 4), (5,), (5,), (), (0, 3)]
    for shape in shapes:
        model.case("Neg", model.input(*shape))
    module, arrays = model.compile(tools, device), list(model.feeds.values())
    variants = [np.asfortranarray(arrays[0]), arrays[1].astype(">f4"), *arrays[2:]]
    command = ["pumice-run", module]
    for index, (array, major) in enumerate(zip(variants, [1, 1, 2, 3, 1, 1], strict=True)):
        with (tools.folder / f"x{index}.npy").open("wb") as file:
            np.lib.format.write_array(file, array, (major, 0))
        command += [f"--input=@x{index}.npy", f"--output=@y{index}.npy"]
    succeed(*command, cwd=tools.folder)
    for index, array in enumerate(arrays):
        np.testing.assert_array_equal(np.load(tools.folder / f"y{index}.npy"), -array, strict=True)
    (tools.folder / "x0.npy").write_bytes((tools.folder / "x0.npy").read_bytes()[:-1])
    assert "truncated" in refuse(*command, cwd=tools.folder)
