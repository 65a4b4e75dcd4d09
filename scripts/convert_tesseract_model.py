"""Write the network of a Tesseract language file as ONNX. Needs the `onnx` package.

usage: convert_tesseract_model.py lexicons/en/tesseract/eng.traineddata

Tesseract processes a line one column at a time, and spends only a tenth of that time on arithmetic. ONNX Runtime
batches many lines. The model takes (lines, 1, height, width), from -1 for black to 1 for white, and gives
(lines, steps, classes) probabilities. As in RapidOCR's models, the metadata lists each class's character.
"""

import io
import json
import struct
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

NETWORK_INDEX, CHARACTERS_INDEX, RECODER_INDEX = 17, 21, 22
HAS_LEARNING_RATES = 64


class ComponentReader(io.BytesIO):
    """Binary reader for one component of a traineddata file."""

    def __init__(self, traineddata: bytes, component_index: int) -> None:
        offsets = struct.unpack_from(f"<{struct.unpack_from('<i', traineddata)[0]}q", traineddata, 4)
        super().__init__(traineddata[offsets[component_index] :])

    def read_struct(self, layout: str) -> tuple:
        return struct.unpack(f"<{layout}", self.read(struct.calcsize(f"<{layout}")))

    def read_int(self) -> int:
        return self.read_struct("i")[0]

    def read_string(self) -> str:
        return self.read(self.read_int()).decode()

    def read_weights(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the int8 weights, with the bias as the last column, and the per-row scales."""
        mode, row_count, column_count, _ = self.read_struct("Biib")
        if not mode & 1:
            sys.exit("Only the integer models of tessdata_fast can be converted.")
        quantized = np.frombuffer(self.read(row_count * column_count), np.int8).reshape(row_count, column_count)
        return quantized, np.array(self.read_struct(f"{self.read_int()}d"), np.float32)[:, None]


class OnnxGraphBuilder:
    """Builds ONNX nodes from Tesseract layers."""

    def __init__(self) -> None:
        self.nodes, self.constants = [], []
        self.height = self.window = 0

    def add_node(self, operator: str, *inputs, outputs: int = 1, **attributes) -> str:
        names = [value if isinstance(value, str) else self.add_constant(value) for value in inputs]
        name = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [""] * (outputs - 1) + [name], **attributes))
        return name

    def add_constant(self, value) -> str:
        array = np.array(value, np.int64) if isinstance(value, list) else value
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def add_dequantized(self, quantized: np.ndarray, scales: np.ndarray, shape: list[int]) -> str:
        return self.add_node(
            "Reshape", self.add_node("Mul", self.add_node("Cast", quantized, to=TensorProto.FLOAT), scales), shape
        )

    def convert_layer(self, reader: ComponentReader, value: str, is_reversed: bool = False) -> str:
        reader.read_struct("b")
        layer_type = reader.read_string()
        _, _, flags, input_size, output_size, _ = reader.read_struct("bbiiii")
        reader.read_string()
        if layer_type in ("Series", "XYTranspose", "RTLReversed"):
            for _ in range(reader.read_int()):
                value = self.convert_layer(reader, value, layer_type == "RTLReversed")
            if flags & HAS_LEARNING_RATES:
                reader.read_struct(f"{reader.read_int()}f")
            return value
        if layer_type == "Input":
            self.height = reader.read_struct("5i")[1]
            return value
        if layer_type == "Convolve":
            self.window = 2 * reader.read_struct("2i")[0] + 1
            return value
        if layer_type == "Maxpool":
            pool_width, pool_height = reader.read_struct("2i")
            return self.add_node(
                "Tanh",
                self.add_node(
                    "MaxPool", value, kernel_shape=[pool_height, pool_width], strides=[pool_height, pool_width]
                ),
            )
        if layer_type in ("SummLSTM", "LSTM"):
            return self.convert_lstm(reader, value, input_size, output_size, layer_type == "SummLSTM", is_reversed)
        quantized, scales = reader.read_weights()
        bias = self.add_dequantized(quantized[:, -1:], scales, [-1])
        if layer_type == "Tanh":
            # tanh is applied after max pooling, which gives the same values with a ninth of the computation.
            kernel = self.add_dequantized(quantized[:, :-1], scales, [output_size, 1, self.window, self.window])
            padded = self.add_node("Pad", value, [0, 0, self.window // 2, self.window // 2] * 2, mode="edge")
            return self.add_node("Conv", padded, self.add_node("Transpose", kernel, perm=[0, 1, 3, 2]), bias)
        if layer_type != "Softmax":
            sys.exit(f"Unsupported layer type {layer_type}; the model cannot be converted.")
        matrix = self.add_node("Transpose", self.add_dequantized(quantized[:, :-1], scales, [output_size, input_size]))
        scores = self.add_node("Add", self.add_node("MatMul", value, matrix), bias)
        return self.add_node("Transpose", self.add_node("Softmax", scores), perm=[1, 0, 2])

    def convert_lstm(
        self,
        reader: ComponentReader,
        value: str,
        input_size: int,
        hidden_size: int,
        is_vertical: bool,
        is_reversed: bool,
    ) -> str:
        reader.read_int()
        cell_gate, input_gate, forget_gate, output_gate = (reader.read_weights() for _ in range(4))
        quantized, scales = (
            np.vstack(arrays) for arrays in zip(input_gate, output_gate, forget_gate, cell_gate, strict=True)
        )
        (input_weights, input_scales), (recurrent_weights, recurrent_scales) = (
            rescale_for_avx2(block, scales) for block in (quantized[:, :input_size], quantized[:, input_size:-1])
        )
        bias = self.add_node(
            "Pad", self.add_dequantized(quantized[:, -1:], scales, [1, 4 * hidden_size]), [0, 0, 0, 4 * hidden_size]
        )
        zeros = np.zeros((1, 4 * hidden_size), np.int8)
        weights = input_weights, recurrent_weights, bias, "", "", "", "", input_scales, zeros, recurrent_scales, zeros
        attributes = {
            "domain": "com.microsoft",
            "hidden_size": hidden_size,
            "direction": "reverse" if is_reversed else "forward",
        }
        if not is_vertical:
            return self.add_node("Squeeze", self.add_node("DynamicQuantizeLSTM", value, *weights, **attributes), [1])
        grid = self.add_node("Transpose", value, perm=[2, 3, 0, 1])
        final_state = self.add_node(
            "DynamicQuantizeLSTM",
            self.add_node("Reshape", grid, [0, -1, input_size]),
            *weights,
            outputs=2,
            **attributes,
        )
        return self.add_node(
            "Reshape",
            final_state,
            self.add_node("Concat", self.add_node("Shape", grid, start=1, end=3), [hidden_size], axis=0),
        )


def rescale_for_avx2(quantized: np.ndarray, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scale each row down until no adjacent weight pair overflows: AVX2 sums adjacent products in 16 bits."""
    pairs = quantized.astype(int).reshape(len(quantized), -1, 2)
    largest = np.maximum(pairs.clip(min=0).sum(axis=2), -pairs.clip(max=0).sum(axis=2)).max(axis=1, keepdims=True)
    divisor = np.maximum(largest / 127, 1)
    return np.rint(quantized / divisor).astype(np.int8).T[None], (scales * divisor).astype(np.float32).T


def read_class_characters(traineddata: bytes) -> list[str]:
    """Return each output class's character; the empty string is the CTC blank."""
    character_reader = ComponentReader(traineddata, CHARACTERS_INDEX)
    recoder = ComponentReader(traineddata, RECODER_INDEX)
    names = [character_reader.readline().decode().split(" ")[0] for _ in range(int(character_reader.readline()))]
    classes: dict[int, str] = {}
    for name in [" ", "", "", *names[3:]][: recoder.read_int()]:
        _, length = recoder.read_struct("bi")
        (class_index,) = recoder.read_struct(f"{length}i")
        classes.setdefault(class_index, name)
    return [classes.get(class_index, "") for class_index in range(max(classes) + 1)]


def convert_model(path: Path) -> None:
    traineddata, graph = path.read_bytes(), OnnxGraphBuilder()
    result = graph.convert_layer(ComponentReader(traineddata, NETWORK_INDEX), "x")
    classes = read_class_characters(traineddata)
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["lines", 1, graph.height, "width"])]
    outputs = [helper.make_tensor_value_info(result, TensorProto.FLOAT, ["lines", "steps", len(classes)])]
    model = helper.make_model(
        helper.make_graph(graph.nodes, path.stem, inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)],
        ir_version=8,
    )
    helper.set_model_props(model, {"classes": json.dumps(classes)})
    onnx.checker.check_model(model)
    onnx.save(model, path.with_suffix(".onnx"))


if __name__ == "__main__":
    convert_model(Path(sys.argv[1]))
