"""ONNX Runtime, whose int8 kernels serve ARM as well as x86. Graphs for it are put together here."""

import os
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

# Its own operators, beside the standard's.
_CONTRIBUTED = {
    "DynamicQuantizeMatMul",
    "FastGelu",
    "MatMulIntegerToFloat",
    "MultiHeadAttention",
    "QLinearAdd",
}
_ERRORS_ONLY = 3


def onnx_runtime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or it reports to its maker
    import onnxruntime

    module: ModuleType = onnxruntime
    return module


class Graph:
    """Its inputs and outputs are in fp32. A value is known by its name."""

    def __init__(self) -> None:
        self._inputs: list[str] = []
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def input(self) -> str:
        self._inputs.append(f"input {len(self._inputs)}")
        return self._inputs[-1]

    def apply(self, operator: str, *inputs: str | NDArray[Any] | np.generic, **attributes: object) -> str:
        """Add an operator on earlier values and constants, and return its result."""
        from onnx import helper

        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        result = f"value {len(self._nodes)}"
        domain = "com.microsoft" if operator in _CONTRIBUTED else ""
        self._nodes.append(
            helper.make_node(operator, names, [result], None, None, domain, None, **attributes)
        )
        return result

    def compiled(self, outputs: Sequence[str], threads: int) -> Callable[..., list[Floats]]:
        """Return the graph as a function of its inputs, which any thread may call."""
        from onnx import TensorProto, helper

        first, last = (
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
            for names in (self._inputs, outputs)
        )
        graph = helper.make_graph(self._nodes, "shallowstream", first, last, self._constants)
        operator_sets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return _session(
            helper.make_model(graph, opset_imports=operator_sets, ir_version=8).SerializeToString(), threads
        )

    def _constant(self, value: NDArray[Any] | np.generic) -> str:
        from onnx import numpy_helper

        name = f"constant {len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def _session(model: bytes, threads: int) -> Callable[..., list[Floats]]:
    runtime = onnx_runtime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = _ERRORS_ONLY
    options.enable_cpu_mem_arena = False  # each session would keep the most that it ever needed
    options.add_session_config_entry("session.force_spinning_stop", "1")  # its threads sleep between runs
    running = runtime.InferenceSession(model, options, ["CPUExecutionProvider"])
    names = [one.name for one in running.get_inputs()]
    return lambda *values: running.run(None, dict(zip(names, values, strict=True)))
