"""Builds an ONNX graph for a BERT model from its safetensors weights, so that no exported copy or PyTorch is needed.

The graph has no attention mask, since the texts of a batch all have the same number of tokens. It is not quantised:
ONNX Runtime would scale each batch by its largest activation, and a text's vector would then depend on its neighbours.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

Array = NDArray[Any]
_FUSED = "com.microsoft"  # The domain of ONNX Runtime's fused operators.


def is_bert(config: Mapping[str, Any]) -> bool:
    architecture = config.get("model_type"), config.get("hidden_act"), config.get("position_embedding_type", "absolute")
    return architecture == ("bert", "gelu", "absolute")


def bert(path: Path, config: Mapping[str, Any]) -> tuple[Callable[[Array], Array], bytes]:
    """The function from token ids to input embeddings, and the graph that takes those to the last hidden state.

    The embedding table stays out of the graph: it is most of a multilingual model, and would be copied twice.
    """
    weights = {_current_name(name): array.astype(np.float32, copy=False) for name, array in load_file(path).items()}
    words = weights["embeddings.word_embeddings.weight"]
    positions = weights["embeddings.position_embeddings.weight"] + weights["embeddings.token_type_embeddings.weight"][0]
    return lambda ids: words[ids] + positions[: ids.shape[1]], _graph(weights, config)


def _current_name(name: str) -> str:
    """Checkpoints from TensorFlow call a layer norm's parameters gamma and beta."""
    return name.removeprefix("bert.").replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")


def _graph(weights: Mapping[str, Array], config: Mapping[str, Any]) -> bytes:
    nodes, constants, epsilon = list[NodeProto](), list[TensorProto](), float(config.get("layer_norm_eps", 1e-12))

    def node(operator: str, *inputs: str | Array, **attributes: Any) -> str:
        """Adds a node, whose inputs are other nodes' outputs or constants, and returns the name of its output."""
        names = []
        for each in inputs:
            if not isinstance(each, str):
                constants.append(numpy_helper.from_array(each, f"constant{len(constants)}"))
            names.append(each if isinstance(each, str) else constants[-1].name)
        nodes.append(helper.make_node(operator, names, [output := f"node{len(nodes)}"], **attributes))
        return output

    def parameters(name: str) -> tuple[Array, Array]:
        return weights[f"{name}.weight"].T, weights[f"{name}.bias"]

    def add_and_normalise(hidden: str, residual: str, name: str) -> str:
        """LayerNorm(hidden · W + b + residual)."""
        (matrix, bias), norm = parameters(f"{name}.dense"), parameters(f"{name}.LayerNorm")
        product = node("MatMul", hidden, matrix)
        return node("SkipLayerNormalization", product, residual, *norm, bias, epsilon=epsilon, domain=_FUSED)

    hidden = node("LayerNormalization", "embeddings", *parameters("embeddings.LayerNorm"), epsilon=epsilon)
    for layer in (f"encoder.layer.{index}" for index in range(config["num_hidden_layers"])):
        projections = [parameters(f"{layer}.attention.self.{name}") for name in ("query", "key", "value")]
        joined = (np.concatenate(parts, axis=-1) for parts in zip(*projections, strict=True))
        attended = node("Attention", hidden, *joined, num_heads=config["num_attention_heads"], domain=_FUSED)
        hidden = add_and_normalise(attended, hidden, f"{layer}.attention.output")
        matrix, bias = parameters(f"{layer}.intermediate.dense")
        expanded = node("BiasGelu", node("MatMul", hidden, matrix), bias, domain=_FUSED)
        hidden = add_and_normalise(expanded, hidden, f"{layer}.output")

    shape = ["texts", "tokens", config["hidden_size"]]
    inputs, outputs = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)] for name in ("embeddings", hidden)
    )
    operators = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
    graph = helper.make_graph(nodes, "bert", inputs, outputs, constants)
    return bytes(helper.make_model(graph, opset_imports=operators, ir_version=8).SerializeToString())
