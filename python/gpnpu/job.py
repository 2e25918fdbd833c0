"""Model jobs: compile a model, run it, compare it with ONNX Runtime and report."""

import itertools
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from . import _validation
from ._core import Inputs, Model, Options, Program, Settings, Shapes, name_list
from ._feeds import Feeds, given_arrays
from ._guard import guarded
from ._log import log
from ._native import Handle, StrPath, as_path, lib
from ._reference import Reference, load_onnx, walk
from ._reports import compile_summary, port_table, table, write_json, write_spreadsheet
from ._tensors import Array, TensorInfo, dense
from ._validation import Row
from ._workbench import CustomOps, Workbench, list_custom_ops, parse_options
from .errors import (
    ChimeraValidationDifference,
    Error,
    FaultError,
    InvalidInputError,
    MissingExtraError,
    writing,
)
from .hardware import HWConfig, hardware_handle
from .profile import Profile, Run
from .remote import RpcSession, session_settings, upload

T = TypeVar("T")
Outputs = dict[str, Array]
TableType = list[Row]

DEFAULT_MAX_REGION_CYCLES = 10**13  # kernels, and loops that data ends, then stop sooner
DEFAULT_HEARTBEAT_PERIOD = 0  # none
DATA_PATH = "."  # of the reports, within `experiment_path`
QUANTIZED_KEYWORDS = ("QuantizeLinear", "DequantizeLinear", "QLinear", "QGemm", "Integer")


@dataclass
class FixedPointModel:
    """A quantized model: its file, its IR as text, and its "inputs" and "outputs". It unpacks
    as `onnx, relay, io_info, path`."""

    path: Path
    relay: str
    io_info: dict[str, list[TensorInfo]]

    @cached_property
    def onnx(self) -> Any:
        """The ModelProto."""
        return load_onnx(self.path)

    def __len__(self) -> int:
        return 4

    def __getitem__(self, index: int | slice) -> Any:
        return (self.onnx, self.relay, self.io_info, self.path)[index]


@dataclass
class _Result:
    program: Program
    inputs: Outputs
    settings: dict[str, Any]
    profile: Profile
    errors: dict[str, float | None]
    uncompared: Outputs | None = None  # after a batch, until its MSE is asked for


def _unless_empty(value: T) -> T | None:
    return None if isinstance(value, str) and not value else value


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if _unless_empty(value) is not None}


def _choose_hardware(hw_config: HWConfig | None, keywords: dict[str, Any]) -> HWConfig | None:
    hardware_handle(hw_config)
    from_keywords = HWConfig(**keywords) if keywords else None
    if hw_config is not None and keywords:
        log.warning("hw_config is given, so it is used in place of %s", ", ".join(keywords))
    return hw_config or from_keywords


def _in_parallel(work: Callable[[Feeds], T], batch: Iterable[Feeds], threads: int) -> list[T]:
    if isinstance(batch, Mapping | str) or not isinstance(batch, Iterable):
        raise InvalidInputError("a batch is a list, with a dict of inputs in each item")
    if not isinstance(threads, int | np.integer) or threads < 0:
        raise InvalidInputError(f"threads is {threads!r}; expected a count, or 0 for all cores")
    with ThreadPoolExecutor(threads or len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(work, batch))


class ChimeraJob:
    """A model on some hardware. An argument of "" counts as not given.

    `model_p` is an ONNX or TFLite file, a config.json, a compiled ELF or "zoo:NAME". A float model
    is converted to int8, unless `precision` says otherwise or `bypass_quantization_checks` keeps
    the file's own. Only a precision that is given narrows float64. The int8 ranges come from
    `calibration`, a list of sets of inputs or of paths, or from `trange_file`. With neither, each
    run takes them from its own inputs, and so compiles again for new ones.

    The methods' `inputs` are a dict by name or a list in graph order. With none they are seeded, as
    the command's are; to leave out only some takes a `seed`. Other shapes compile the model again.

    shapes: By an input's name or a dimension's: {"image": (1, 3, 64, 64), "seq": 128}.
    directives: A file, its JSON value, or a `directive_builder.DirectiveBuilder`.
    custom_ops: A JSON file, a dict like its contents, or a list of either.
    ccl_op_nodes: The nodes to run as custom operators, each as "NODE" or "NODE=OP".
    attn_stub_src_path: A file with one OpenCL C kernel, which then runs every attention.
    validate_iss: ONNX Runtime gives every node's results, which `validate_ort_iss` needs.
    onnx_ort_override_p: Another model for ONNX Runtime, as where it lacks a custom operator.
    target_lang: "ASM", or "QIL" to keep the IR as NAME.qil.
    package_kernel: Writes the folder package/, with program.elf, the latest run's input_N.npy and
        output_N.npy, and parameters.json. `gpnpu validate program.elf --golden .` runs it.
    region_max_cycles: A longer region raises `FaultError`. See `DEFAULT_MAX_REGION_CYCLES`.
    heartbeat_period: Logs progress every so many cycles. `DEFAULT_HEARTBEAT_PERIOD` is never.
    quiet_iss: Logs nothing from the simulator.
    verbose: Logs the compile summary and whole reports.
    rpc_sess: Runs on a remote device: see `get_rpc_session`.

    The other options are those of `gpnpu run` with the same names. Further keywords are those of
    `HWConfig`, and are used if there is no `hw_config`.
    """

    def __init__(
        self,
        model_p: StrPath,
        hw_config: HWConfig | None = None,
        product: str | None = None,
        ocm_size: str | float | None = None,
        lrm_size: str | float | None = None,
        ext_rd_bw: str | float | None = None,
        ext_wr_bw: str | float | None = None,
        macs_per_pe: int | None = None,
        clock_freq_ghz: str | float | None = None,
        num_cores: int | None = None,
        hw_version: str | None = None,
        custom_ops: CustomOps | None = None,
        quiet_iss: bool = False,
        ccl_op_nodes: str | Sequence[str] | None = None,
        verbose: bool = False,
        onnx_ort_override_p: StrPath | None = None,
        disable_prefetch: bool = False,
        validate_iss: bool = True,
        trange_file: StrPath | None = None,
        package_kernel: bool = False,
        region_max_cycles: int | None = DEFAULT_MAX_REGION_CYCLES,
        heartbeat_period: int | None = DEFAULT_HEARTBEAT_PERIOD,
        io_to_ignore: str | Iterable[str] | None = None,
        target_lang: str = "ASM",
        bypass_quantization_checks: bool = False,
        batch_size: int | None = None,
        attn_stub_src_path: StrPath | None = None,
        directives: StrPath | Mapping[str, Any] | list[Any] | None = None,
        *,
        precision: str | None = None,
        weight_block: int | None = None,
        kv_precision: str | None = None,
        quantized_io: bool = False,
        one_plan: bool = False,
        calibration: StrPath | Sequence[StrPath | Feeds] | None = None,
        random_weights: bool = False,
        experiment_path: StrPath | None = None,
        rpc_sess: RpcSession | None = None,
        threads: int | None = None,
        seed: int | None = None,
        shapes: Shapes = None,
        max_size: int | str | Sequence[int | str] | None = None,
        **hardware: Any,
    ) -> None:
        hardware = _given(
            product=product,
            ocm_size=ocm_size,
            lrm_size=lrm_size,
            ext_rd_bw=ext_rd_bw,
            ext_wr_bw=ext_wr_bw,
            macs_per_pe=macs_per_pe,
            clock_freq_ghz=clock_freq_ghz,
            num_cores=num_cores,
            hw_version=hw_version,
            **hardware,
        )
        onnx_ort_override_p = _unless_empty(onnx_ort_override_p)
        session_settings(rpc_sess)
        self.rpc_sess = rpc_sess
        if target_lang not in ("ASM", "QIL"):
            raise InvalidInputError(f"target_lang is {target_lang!r}; expected 'ASM' or 'QIL'")
        if precision and bypass_quantization_checks:
            raise InvalidInputError(
                "bypass_quantization_checks keeps the file's precision; drop it or precision"
            )
        if onnx_ort_override_p is not None:
            Model.open(onnx_ort_override_p)
        self.model_p, self.onnx_ort_override_p = model_p, onnx_ort_override_p
        self.quiet_iss, self.verbose, self.validate_iss = quiet_iss, verbose, validate_iss
        self.package_kernel, self.target_lang = package_kernel, target_lang
        settings = {
            "one_plan": bool(one_plan),
            "disable_prefetch": bool(disable_prefetch),
            "random_weights": bool(random_weights),
            "seed": seed,
            "trange_file": _unless_empty(trange_file),
            "io_to_ignore": name_list(_unless_empty(io_to_ignore), "io_to_ignore"),
            "batch_size": batch_size,
            "max_size": max_size,
            "directives": _unless_empty(directives),
            "custom_ops": list_custom_ops(
                _unless_empty(custom_ops), _unless_empty(attn_stub_src_path)
            ),
            "ccl_op_nodes": name_list(_unless_empty(ccl_op_nodes), "ccl_op_nodes"),
            "precision": precision,
            "weight_block": weight_block,
            "kv_precision": kv_precision,
            "quantized_io": bool(quantized_io),
            "calibration": [calibration] if isinstance(calibration, Mapping) else calibration,
        }
        self._bench = bench = Workbench(model_p, _choose_hardware(hw_config, hardware), settings)
        if not (precision or bypass_quantization_checks or bench.is_compiled):
            bench.settings |= {"precision": "int8", "keep_float64": True}
        self._run_settings: dict[str, Any] = {
            "region_max_cycles": None
            if region_max_cycles == DEFAULT_MAX_REGION_CYCLES
            else region_max_cycles,
            "heartbeat_period": None
            if heartbeat_period == DEFAULT_HEARTBEAT_PERIOD
            else heartbeat_period,
            "threads": threads,
            "tag": bench.hw and bench.hw.hw_version,
        }
        Options(bench.settings | self._run_settings).close()
        Inputs(None, shapes).close()
        bench.settings["shapes"] = shapes
        self._folder = None if experiment_path is None else as_path(experiment_path).absolute()
        self._home = Path.cwd()
        self._result: _Result | None = None

    @classmethod
    def from_hw_config(
        cls, model_p: StrPath, hw_config: HWConfig | None = None, **kwargs: Any
    ) -> Self:
        return cls(model_p, hw_config, **kwargs)

    @property
    def hw_config(self) -> HWConfig:
        if self._bench.is_compiled and self._bench.hw is None:
            return HWConfig(**self._bench.timing()["hw"])
        return self._bench.hw or HWConfig()

    @property
    def name(self) -> str:
        """That of its runs: the model's, and the hardware's main figures."""
        return str((self.profile or self._bench.timing())["name"])

    @property
    def experiment_path(self) -> Path:
        """Where its files go; by default gpnpu_build/NAME in the folder where the job was made."""
        return self._folder or self._home / "gpnpu_build" / self.name

    @experiment_path.setter
    def experiment_path(self, path: StrPath) -> None:
        self._folder = as_path(path).absolute()

    @property
    def profile(self) -> Profile | None:
        """The latest run's figures."""
        return self._result.profile if self._result else None

    @property
    def total_network_gmacs(self) -> float:
        return float((self.profile or self._bench.timing())["network_macs"] / 1e9)

    def _make_folder(self, name: str = "") -> Path:
        folder = self.experiment_path / name
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
        return folder

    def ingest_onnx(self) -> Any:
        """The model, as an onnx.ModelProto."""
        return load_onnx(self._bench.onnx_file())

    def has_custom_op(self) -> bool:
        """Whether a node's name or type holds "QuadricCustomOp"."""
        nodes = walk(self.ingest_onnx().graph)
        return any("QuadricCustomOp" in text for n in nodes for text in (n.name, n.op_type))

    def check_quantized_nodes(
        self, graph: Any, quantized_keywords: Iterable[str] | None = None
    ) -> bool:
        """Whether the type of a node, in the graph or in its subgraphs, holds one of the words."""
        words = name_list(quantized_keywords, "quantized_keywords")
        words = [*QUANTIZED_KEYWORDS] if quantized_keywords is None else words
        graph = getattr(graph, "graph", graph)
        if not hasattr(graph, "node"):
            raise InvalidInputError(f"the graph is a {type(graph).__name__}; expected a GraphProto")
        return any(word in node.op_type for node in walk(graph) for word in words)

    def analyze_network(self, print_ccl: bool = False) -> str:
        """Each node's shapes, work and support, then a kernel's skeleton for each that needs one.
        `print_ccl` also prints that text."""
        bench = self._bench
        analysis = bench.model.analyze(lib.GPNPU_TEXT, bench.shapes, **bench.ports_only())
        analysis += "\n" + bench.model.stubs(bench.shapes, **bench.ports_only())
        if print_ccl:
            print(analysis)
        return analysis

    def generate_fully_quantized_relay(self) -> str:
        """The IR of the model in the job's precision, as text."""
        return self._bench.program().ir()

    def generate_graph(self, after: str | None = None) -> str:
        """The compiler's graph as text, after the pass of that name, by default the last."""
        return self._bench.model.graph(after, self._bench.shapes, **self._bench.settings)

    def compile(self, upload_on_success: bool = False, quiet: bool = False) -> None:
        """Compiles the model, and writes what `target_lang` and `package_kernel` ask for."""
        program = self._program(self._bench.shapes, quiet)
        if upload_on_success:
            self.upload()
        if self.package_kernel:
            seed = self._bench.seed(self._bench.shapes)
            inputs = program.complete(self._bench.shapes, seed)
            self._package(program, inputs, program.run(inputs, quiet=True, seed=seed))

    def upload(self) -> None:
        """Puts the compiled model in the cache of a server of `rpc_sess`."""
        upload(self._bench.latest or self._program(None, True), self.rpc_sess)

    def _program(self, inputs: Feeds, quiet: bool) -> Program:
        previous, program = self._bench.latest, self._bench.program_to_run(inputs)
        if program is not previous and not quiet:
            log.info("compiled %s", self._bench.source)
            if self.verbose:
                log.info("%s", self._compile_summary())
        if self.target_lang == "QIL":
            program.write(self._make_folder() / f"{self.name}.qil", lib.GPNPU_EMIT_IR)
        return program

    def _package(self, program: Program, inputs: Outputs, run: Run) -> None:
        folder, profile = self._make_folder("package"), Profile(run)
        program.write(folder / "program.elf")
        ports: dict[str, list[Row]] = {"inputs": [], "outputs": []}
        for kind, arrays in ("input", inputs), ("output", run.outputs()):
            for index, (name, array) in enumerate(arrays.items()):
                file = f"{kind}_{index}.npy"
                with guarded(folder / file, run):
                    np.save(folder / file, array)
                port = {"name": name, "file": file, "shape": array.shape, "dtype": array.dtype.name}
                ports[f"{kind}s"].append(port)
            for index in itertools.count(len(arrays)):  # an earlier model's
                if not (stale := folder / f"{kind}_{index}.npy").exists():
                    break
                with guarded(stale, run):
                    stale.unlink()
        about = {key: profile[key] for key in ("name", "hw", "cycles")}
        about |= {"hw_version": self._run_settings["tag"], "program": "program.elf"}
        write_json(folder / "parameters.json", {"schema": 1, **about, **ports}, run)

    def convert_to_fxpt_onnx(self, fxpt_model_path: StrPath | None = None) -> FixedPointModel:
        """Writes the model as int8 QDQ ONNX, by default beside it with the suffix _fxpt. Without
        calibration it has the latest run's ranges, or before any run seeded ones."""
        source = Path(self._bench.source.removeprefix("zoo:"))
        path = as_path(fxpt_model_path or source.with_name(f"{source.stem}_fxpt.onnx"))
        bench = self._bench
        bench.convert(path, precision="int8")
        # The file holds neither their kernels nor the shapes that calibration gave.
        if bench.settings["custom_ops"] or (bench.settings["calibration"] and not bench.shapes):
            program = bench.compile(bench.shapes, precision="int8")
        else:
            sizes = {key: bench.settings[key] for key in ("batch_size", "shapes", "max_size")}
            program = Program(Model.open(path), bench.hw, bench.shapes, **sizes)
        return FixedPointModel(
            path, program.ir(), {"inputs": program.inputs, "outputs": program.outputs}
        )

    def _reference(self, intermediates: bool, emulate: bool = False) -> Reference:
        bench = self._bench
        if emulate:
            return bench.reference(bench.converted_file(), intermediates)
        other = self.onnx_ort_override_p
        return bench.reference(bench.as_onnx(other) if other else bench.onnx_file(), intermediates)

    def run_onnx_inf_session(
        self, inputs: Feeds = None, enable_gpnpu_emulation: bool = False
    ) -> Outputs:
        """ONNX Runtime's outputs, and if `validate_iss` is on every node's results. Emulation runs
        the model as the job converts it."""
        bench = self._bench
        if enable_gpnpu_emulation:
            bench.program_to_run(inputs)
        reference = self._reference(self.validate_iss, enable_gpnpu_emulation)
        # With every input named, this works on a model that cannot be compiled.
        if isinstance(inputs, Mapping) and inputs.keys() == reference.inputs.keys():
            return reference.run({name: dense(value, name) for name, value in inputs.items()})
        return reference.run(
            (bench.latest or bench.program(inputs)).complete(inputs, bench.seed(inputs))
        )

    def run_relay_inf_session(self, inputs: Feeds = None) -> Outputs:
        """The outputs by the IR interpreter."""
        program, seed = self._bench.program_to_run(inputs), self._bench.seed(inputs)
        return program.interpret(program.complete(inputs, seed), seed=seed)

    def _simulate(self, inputs: Feeds, quiet: bool, extra: Settings) -> tuple[_Result, Run]:
        inputs = given_arrays(inputs)
        program = self._bench.compile(inputs, **extra) if extra else self._program(inputs, quiet)
        settings = {**self._run_settings, "seed": self._bench.seed(inputs), **extra}
        settings = session_settings(self.rpc_sess) | settings
        seed = 0 if settings["seed"] is None and extra.get("timing_only") else settings["seed"]
        feeds = program.complete(inputs, None if seed is None else int(float(seed)))
        try:
            run = program.run(feeds, quiet or self.quiet_iss, **settings)
        except FaultError:
            if self._bench.settings["precision"] != "fp16" or extra or not inputs:
                raise
            program = self._bench.recompile(inputs)  # which keeps in fp32 what they overflow
            run = program.run(feeds, quiet or self.quiet_iss, **settings)
        self._bench.warn(run.notices())
        return _Result(program, feeds, dict(extra), Profile(run), {}), run

    def run_inference_harness(
        self,
        inputs: Feeds = None,
        compare_ort: bool = True,
        quiet: bool = False,
        additional_archsim_options: str | Sequence[str] | Settings | None = None,
    ) -> Outputs:
        """Simulates one run, and gives its outputs by name. With no inputs they are seeded
        random. The additional options are those of `gpnpu run`, but for hardware and files, as
        words or a dict. `compare_ort` only warns, of a difference or that it cannot compare."""
        result, run = self._simulate(inputs, quiet, parse_options(additional_archsim_options))
        self._result, outputs = result, run.outputs()
        if not (quiet or self.quiet_iss):
            log.info("%s", result.profile if self.verbose else _headline(run))
        if self.package_kernel and outputs:
            self._package(result.program, result.inputs, run)
        if compare_ort and outputs:
            self._compare(result, outputs, quiet)
        return outputs

    def _compare(self, result: _Result, outputs: Outputs, quiet: bool) -> None:
        try:
            expected = self._reference(False).run(result.inputs)
        except Error as cause:
            self._bench.warn([f"the outputs are not compared: {cause}"])
            return
        for name, actual in outputs.items():
            if name not in expected:
                log.warning("ONNX Runtime's model has no output %r to compare with", name)
                continue
            found = _validation.difference(actual, expected[name])
            result.errors[name] = found.get("mse")
            detail = found.get("note") or f"MSE {found['mse']:.3g}"
            if not found["passed"]:
                log.warning("%r differs from ONNX Runtime's: %s", name, detail)
            elif not quiet:
                log.info("%r against ONNX Runtime: %s", name, detail)

    def run_batch_inference_harness(
        self, inputs: Iterable[Feeds], threads: int = 0
    ) -> list[Outputs]:
        """A run for each set of inputs, on `threads` host threads; 0 is all cores. `profile` is
        then the last one's."""

        def simulate(feeds: Feeds) -> tuple[_Result, Outputs]:
            result, run = self._simulate(feeds, True, {})
            return result, run.outputs()

        done = _in_parallel(simulate, inputs, threads)
        if done:
            self._result, outputs = done[-1]
            self._result.inputs, self._result.uncompared = deepcopy((self._result.inputs, outputs))
        return [outputs for _, outputs in done]

    def run_batch_ort_harness(self, inputs: Iterable[Feeds], threads: int = 0) -> list[Outputs]:
        """`run_onnx_inf_session` for each set of inputs, on `threads` threads; 0 is all cores."""
        return _in_parallel(self.run_onnx_inf_session, inputs, threads)

    def validate_ort_iss(self, inputs: Feeds = None, quiet: bool = False) -> TableType:
        """A row for each region, which compares its result with ONNX Runtime's. They are also
        written to validation_report.json and .xlsx. A difference is reported, not raised.

        A row has `region`, `tensor`, `mse`, `max_error`, `relative_error` (the largest error over
        the largest expected magnitude), `passed` (that is at most 0.1) and `note`."""
        try:
            return self.validate_golden_outputs_vs_iss(inputs, quiet)
        except ChimeraValidationDifference as difference:
            log.warning("%s", difference)
            return difference.rows

    def validate_golden_outputs_vs_iss(
        self, inputs: Feeds = None, quiet: bool = False
    ) -> TableType:
        """`validate_ort_iss`, but a difference raises `ChimeraValidationDifference`."""
        if not self.validate_iss:
            raise InvalidInputError("validate_iss is off; make the job with validate_iss=True")
        bench, reference = self._bench, self._reference(True)
        seed = bench.seed(inputs)
        feeds = self._program(inputs, quiet).complete(inputs, seed)
        self._program(feeds, True)  # so that seeded inputs, too, give their own int8 ranges
        expected = {**feeds, **reference.run(feeds)}
        converted = Model.open(bench.converted_file())
        ports = bench.kernels_only() if bench.settings["precision"] else bench.ports_only()
        probes = _validation.choose_probes(
            bench.timing()["regions"], converted.nodes(feeds, **ports), expected
        )
        own = {port.name for port in bench.program().outputs}
        extra = sorted({probe.ours for probe in probes.values() if probe} - own)
        actual = bench.probed(feeds, extra).run(feeds, quiet=True, seed=seed).outputs()
        rows = _validation.compare(probes, actual, expected)
        self._report_validation(rows, bench.timing()._run, quiet)
        if different := [row["region"] for row in rows if row["passed"] is False]:
            raise ChimeraValidationDifference(
                f"{len(different)} regions differ from ONNX Runtime, first {different[0]!r}", rows
            )
        return rows

    def _report_validation(self, rows: list[Row], run: Handle, quiet: bool) -> None:
        folder = self._make_folder()
        report = {"schema": 1, "tolerance": _validation.RELATIVE_TOLERANCE, "regions": rows}
        write_json(folder / "validation_report.json", report, run)
        cells = [_validation.COLUMNS, *([row[key] for key in _validation.COLUMNS] for row in rows)]
        try:
            write_spreadsheet(folder / "validation_report.xlsx", "Validation", cells, run)
        except MissingExtraError as cause:
            log.warning("%s", cause)
        if not quiet:
            log.info("%s", table(cells))

    def _profile_at_3nm(self, result: _Result) -> Profile:
        if result.profile["hw"]["process_node"] == "3nm":
            return result.profile
        hw = (self._bench.hw or HWConfig()).replace(process_node="3nm")
        settings = self._bench.settings | result.settings
        program = Program(self._bench.model, hw, result.inputs, **settings)
        timing = result.settings | dict.fromkeys(("trace", "check", "threads", "rtl", "waveform"))
        timing["timing_only"] = True
        return Profile(program.run(result.inputs, True, **timing))

    def parse_profile_results(self) -> dict[str, str]:
        """The latest run's main figures as strings, or {} before a run. MB is 2^20 bytes."""
        if self._result is None:
            return {}
        run, power = self._result.profile, self._profile_at_3nm(self._result).chip_power_mw
        figures = {
            "Latency (ms)": run.latency_ms,
            "FPS": run.fps,
            "Average Power @ 3nm SSGNP (mW)": power,
            "FPS per Watt @ 3nm SSGNP (FPS/W)": run.fps / power * 1000,
            "Ext Rd Bytes (MB)": run.ext_rd_bytes / 2**20,
            "Ext Wr Bytes (MB)": run.ext_wr_bytes / 2**20,
            "Avg Ext Rd BW (GBps)": run.ext_rd_gbps,
            "Avg Ext Wr BW (GBps)": run.ext_wr_gbps,
        }
        texts = {key: _decimal(value) for key, value in figures.items()}
        return texts | {"MAC Utilization": f"{_decimal(run.mac_utilization * 100)}%"}

    def plot_run_statistics(self, per_core: bool = False, close: bool = False) -> Path:
        """Writes NAME.combined.png and JSON summaries, and gives their folder. A notebook shows the
        figures too, unless `close`."""
        if self.profile is None:
            raise InvalidInputError("there is no run to plot; call run_inference_harness() first")
        folder, run = self._make_folder(), self.profile._run
        write_json(folder / f"{self.name}.profile.json", dict(self.profile), run)
        write_json(folder / f"{self.name}.summary.json", self.parse_profile_results(), run)
        for kind in ("combined", "per-core") if per_core else ("combined",):
            path = folder / f"{self.name}.{kind}.png"
            self.profile.plot(path, kind=kind)
            if not close:
                _show_in_notebook(path)
        return folder

    def _compile_summary(self) -> str:
        profile = self.profile or self._bench.timing()
        return compile_summary(profile, self._bench.source, self._run_settings["tag"])

    def __str__(self) -> str:
        result = self._result
        program = result.program if result else self._bench.latest
        if program is None:
            return f"{self!r}, not compiled yet"
        if result and result.uncompared:
            self._compare(result, result.uncompared, True)
            result.uncompared = None
        parts = [
            self._compile_summary(),
            port_table(program.inputs, program.outputs, result.errors if result else {}),
            table([*self.parse_profile_results().items()]),
            f"Its files go to {self.experiment_path}",
        ]
        return "\n\n".join(filter(None, parts))

    def __repr__(self) -> str:
        return f"ChimeraJob({self._bench.source!r}, {self._bench.hw!r})"

    def _repr_png_(self) -> bytes | None:
        return self.profile._repr_png_() if self.profile else None


def _decimal(value: float) -> str:
    """Two decimal places, or as many as give three significant digits."""
    return f"{value:.{max(2, 2 - int(np.floor(np.log10(value)))) if value > 0 else 2}f}"


def _headline(run: Run) -> str:
    return f"ran in {run.number('cycles'):,.0f} cycles, {_decimal(run.number('latency_ms'))} ms"


def _show_in_notebook(path: Path) -> None:
    ipython = sys.modules.get("IPython")
    if ipython and ipython.get_ipython():
        ipython.display.display(ipython.display.Image(filename=str(path)))
