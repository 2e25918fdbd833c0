"""gpnpu generate: its tokens against transformers', its figures, and what else takes one."""

import json
import re
import shlex
import sqlite3

import numpy as np
import pytest

import gpnpu as package
import llamas
from benchmark_parts.bench import Bench
from support import ROOT, run_within, terminal_until

PROMPT = ",".join(map(str, llamas.PROMPT))
GIVEN = ("--prompt-ids", PROMPT, "--new-tokens", llamas.NEW_TOKENS)
SEEDED = ("--prompt-tokens", 20, "--new-tokens", 6)
TOKENS = llamas.expected("llama")[1]


@pytest.fixture
def model(tmp_path):
    return llamas.save("llama", tmp_path / "llama")


def figures(report):
    return {key: report[key] for key in ("metrics", "steps", "regions", "roofline", "compile")}


def assert_sums(report):
    metrics, steps = report["metrics"], report["steps"]
    for key in ("cycles", "ext_rd_bytes", "ext_wr_bytes"):
        assert sum(step[key] for step in steps) == metrics[key]
    cycles = metrics["cycles"] * report["hw"]["num_cores"]
    assert sum(report["breakdown"].values()) == cycles
    assert sum(region["cycles"] for region in report["regions"]) == cycles
    assert sum(step["energy_mj"] for step in steps) == pytest.approx(metrics["energy_mj"])
    first = report["prompt_tokens"]
    assert [step["context"] for step in steps] == list(range(first, first + len(steps)))


@pytest.mark.parametrize("name", llamas.CASES)
def test_tokens_are_those_of_transformers(gpnpu, tmp_path, name):
    logits, tokens = llamas.expected(name)
    report = gpnpu.json("generate", llamas.save(name, tmp_path / name), *GIVEN, "-o", "out")
    assert report["tokens"] == tokens
    assert np.load(tmp_path / "out/output_0.npy").tolist() == [tokens]
    ours = np.load(tmp_path / "out/output_1.npy")[0]
    assert ours.argmax(1).tolist() == tokens
    assert np.abs(ours[0] - logits[-1]).max() < 1e-4 * np.abs(logits).max()


@pytest.mark.parametrize("cores", [1, 3])
def test_only_the_last_chunk_runs_the_head(gpnpu, model, cores):
    def head(chunk):
        options = "--prompt-tokens", 24, "--new-tokens", 1, "--prefill-chunk", chunk
        report = gpnpu.json("generate", model, *options, "--timing-only", "--num-cores", cores)
        regions = [region for region in report["regions"] if "lm_head" in region["name"]]
        return [sum(region[key] for region in regions) for key in ("macs", "ext_rd_bytes")]

    (macs, read), (whole_macs, whole_read) = head(4), head(24)
    assert macs == whole_macs > 0
    assert 0 < read < 1.5 * whole_read


def test_the_default_chunk_is_halved_where_that_fits_the_ocm(gpnpu, model):
    def prefill(ocm, *options):
        options += "--prompt-tokens", 512, "--new-tokens", 1, "--product", "QC-P", "--timing-only"
        return gpnpu.json("generate", model, *options, "--ocm-size", ocm)

    config = json.loads((model / "config.json").read_text())
    (model / "config.json").write_text(json.dumps(config | {"max_position_embeddings": 512}))
    roomy = prefill("16MB")
    assert figures(roomy) == figures(prefill("16MB", "--prefill-chunk", 512))
    tight = f"{roomy['compile']['min_ocm_bytes'] // 1024 * 4 // 5 // 32 * 32}kB"
    slow = (tight, "--ext-bw", 2)  # so that what leaves the OCM costs more than a second call
    halved, whole = (prefill(*slow, "--prefill-chunk", chunk) for chunk in (256, 512))
    assert halved["metrics"]["cycles"] < whole["metrics"]["cycles"]
    assert figures(prefill(*slow)) == figures(halved)


@pytest.mark.parametrize(
    "options",
    [
        "--prefill-chunk 1",
        "--prefill-chunk 4",
        "--num-cores 3 --prefill-chunk 6",
        "--product QC-N --ocm-size 256kB",
        "--dram lpddr5-6400",
        "--threads 2",
        "--check",
        "--steady-state",
        "--disable-prefetch",
    ],
)
def test_options_change_no_token(gpnpu, model, options):
    report = gpnpu.json("generate", model, *GIVEN, *options.split())
    assert report["tokens"] == TOKENS
    assert_sums(report)


def test_the_figures_follow_from_the_steps(gpnpu, model):
    report = gpnpu.json("generate", model, *SEEDED, "--batch-size", 3, "--clock-freq-ghz", 1)
    assert_sums(report)
    metrics, (prefill, *steps) = report["metrics"], report["steps"]
    assert metrics["ttft_ms"] == pytest.approx(prefill["cycles"] / 1e6)
    assert metrics["tokens_per_s"] == pytest.approx(15e9 / sum(s["cycles"] for s in steps))
    assert metrics["energy_per_token_mj"] == pytest.approx(sum(s["energy_mj"] for s in steps) / 15)
    assert np.shape(report["tokens"]) == (3, 6)
    assert figures(report) == figures(
        gpnpu.json(
            "generate", model, *SEEDED, "--batch-size=3", "--clock-freq-ghz=1", "--timing-only"
        )
    )
    assert gpnpu.json("report")["tokens"] is None


def test_the_cache_and_the_roofline_count_each_row_once(gpnpu, tmp_path):
    model = llamas.save(
        "llama", tmp_path / "llama", max_position_embeddings=1024, torch_dtype="float32"
    )
    options = ("--timing-only", "--clock-freq-ghz", 1, "--ext-rd-bw", 1, "--every-step")
    report = gpnpu.json("generate", model, "--prompt-tokens=1000", "--new-tokens=25", *options)
    row_bytes = 2 * 2 * 2 * 16 * 4  # layers, keys and values, heads, their width, fp32
    assert report["metrics"]["kv_bytes"] == 1024 * row_bytes
    weights = sum(array.nbytes for array in llamas.weights_of(llamas.config_of("llama")).values())
    for step in report["steps"][1:]:
        least = weights + step["context"] * row_bytes
        assert step["roofline_cycles"] == pytest.approx(least, rel=0.01)
        assert step["ext_wr_bytes"] < 4 * row_bytes


def test_one_token_has_no_rates(gpnpu, model):
    report = gpnpu.json("generate", model, "--prompt-ids", PROMPT, "--new-tokens", 1)
    assert report["tokens"] == TOKENS[:1]
    assert report["metrics"]["tokens_per_s"] is None
    assert report["metrics"]["ttft_ms"] == report["metrics"]["latency_ms"]


def test_it_ends_at_the_models_end_token(gpnpu, tmp_path):
    end = TOKENS[3]
    model = llamas.save("llama", tmp_path / "llama", eos_token_id=[95, end])
    report = gpnpu.json("generate", model, *GIVEN, "--dram", "lpddr4-3200")
    assert report["tokens"] == TOKENS[: TOKENS.index(end) + 1]
    assert len(report["steps"]) == len(report["tokens"])
    assert gpnpu.json("report", "--what-if")["what_if"]
    assert gpnpu.json("generate", model, *GIVEN, "--end-ids", "none")["tokens"] == TOKENS
    endless = llamas.save("llama", tmp_path / "endless", eos_token_id=list(range(96)))
    assert len(gpnpu.json("generate", endless, *SEEDED)["tokens"]) == 6


def test_each_sequence_of_a_batch_is_as_alone(gpnpu, model, tmp_path):
    prompts = [llamas.PROMPT, llamas.PROMPT[::-1]]
    options = ("--new-tokens", 12, "--end-ids", TOKENS[2])
    words = [f"--prompt-ids={prompt}" for prompt in prompts]
    alone = [gpnpu.json("generate", model, word, *options)["tokens"] for word in words]
    assert len(alone[0]) != len(alone[1])
    assert gpnpu.json("generate", model, *words, *options, "--num-cores", 2)["tokens"] == alone
    np.save(tmp_path / "prompts.npy", prompts)
    assert gpnpu.json("generate", model, "-i", "prompts.npy", *options)["tokens"] == alone
    assert gpnpu.json("report")["tokens"] == alone


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (
            "--prompt-tokens 65 --new-tokens 1",
            "the prompt has 65 tokens, but the model has only 64",
        ),
        ("--prompt-tokens 60 --new-tokens 6", "leaves room for 5 new ones, not 6"),
        ("--prompt-ids 1,96", "the token 96, which is outside the model's vocabulary of 96"),
        ("--prompt-ids=-1", "token -1 is outside any vocabulary"),
        ("--prompt-ids 1,b", "'b' is no token's number"),
        ("--new-tokens 3", "a generation needs a prompt"),
        ("--prompt-ids 1 --prompt-tokens 1", "each give the prompt"),
        ("--prompt-ids 1 --prompt-ids 1,2", "must have one length"),
        ("--prompt-ids 1 --prompt-ids 2 --batch-size 3", "2 prompts, but --batch-size is 3"),
        ("--prompt-ids 1 --end-ids 2 --timing-only", "nothing ends early with --timing-only"),
        ("--prompt-ids 1 --shape past_sequence_length=4", "only input is its prompt"),
        ("--prompt-ids 1 --as-compiled", "--as-compiled is for an ELF"),
        ("--prompt-ids 1 --remote 127.0.0.1:1", "cannot run on a server"),
    ],
)
def test_bad_requests_are_refused_by_cause(gpnpu, model, options, cause):
    assert cause in gpnpu("generate", model, *options.split(), status=2).stderr


def test_a_model_without_a_cache_is_refused(gpnpu, net):
    assert "cache" in gpnpu("generate", net, "--prompt-ids", 1, status=2).stderr


def test_it_is_stored_compared_and_drawn(gpnpu, model, tmp_path):
    text = gpnpu("generate", model, *GIVEN, "--plot", "rate.svg").stdout
    assert gpnpu("report").stdout == text
    assert re.search(rf"Tokens +{','.join(map(str, TOKENS))}\n", text)
    assert "Context (tokens)" in (tmp_path / "rate.svg").read_text()
    report = gpnpu.json("generate", model, *GIVEN, "--ext-rd-bw", 1)
    assert gpnpu.json("report") == report
    rates = gpnpu.json("diff")["metrics"]["tokens_per_s"]
    assert rates["a"] > rates["b"] == report["metrics"]["tokens_per_s"]
    for kind in ("combined", "timeline", "roofline"):
        gpnpu("plot", "-o", "other.svg", "--kind", kind)
    gpnpu("run", "zoo:resnet18", "--timing-only")
    gpnpu("merge", "--db", "copy.db", "gpnpu.db")
    with sqlite3.connect(tmp_path / "copy.db") as store:
        sizes = store.execute("SELECT kv_bytes, ttft_ms > 0 FROM runs").fetchall()
        assert sizes == [(report["metrics"]["kv_bytes"], 1)] * 2 + [(None, None)]
        tokens = store.execute("SELECT token FROM tokens WHERE run_id = 2").fetchall()
        assert [token for (token,) in tokens] == TOKENS
        cycles = store.execute("SELECT sum(cycles) FROM steps WHERE run_id = 2").fetchone()
        assert cycles == (report["metrics"]["cycles"],)


def test_what_if_finds_that_decoding_needs_bandwidth(gpnpu, model):
    base = gpnpu.json("generate", model, *SEEDED, "--ext-rd-bw", 0.5, "--timing-only")["metrics"]
    outcomes = gpnpu.json("report", "--what-if")["what_if"]
    gains = {o["resource"]: o["metrics"]["tokens_per_s"] / base["tokens_per_s"] for o in outcomes}
    assert gains["bandwidth"] > 1.7
    assert gains["ocm"] == pytest.approx(1, abs=0.02)
    assert "Tokens/s" in gpnpu("report", "--what-if").stdout


def test_a_sweeps_point_is_that_generation(gpnpu, model):
    lists = ("--prompt-tokens", "4:16:x4", "--new-tokens", "2,5", "--precision", "fp16,w4a16")
    points = gpnpu.json("sweep", model, *lists, "--ext-rd-bw", "8,16", "--plot", "sweep.svg")
    assert len({point["point_key"] for point in points}) == 16
    options = ("--prompt-tokens", 16, "--new-tokens", 2, "--precision", "w4a16", "--ext-rd-bw", 16)
    assert figures(points[11]) == figures(gpnpu.json("generate", model, *options))
    assert (
        "16 of 16 points were already" in gpnpu("sweep", model, *lists, "--ext-rd-bw=8,16").stderr
    )
    fits, *beyond = gpnpu.json("sweep", model, "--prompt-tokens", "8,65,66", "--new-tokens", 2)
    assert fits["steps"][0]["context"] == 8
    assert [point["prompt_tokens"] for point in beyond if "positions" in point["error"]] == [65, 66]


@pytest.mark.parametrize("cores", [1, 2])
def test_a_replay_is_that_generation(gpnpu, model, tmp_path, cores):
    options = (*GIVEN, "--prefill-chunk", 4, "--end-ids", TOKENS[4], "--num-cores", cores)
    # A trace holds one plan, and these two are near enough to get the same.
    options += ("--one-plan",)
    first, other = (("--dram", "ddr4-2400", "--clock-freq-ghz", clock) for clock in (1.1, 1))
    recorded = gpnpu.json("generate", model, *options, *first, "--trace", "g.trace")
    replayed = gpnpu.json("replay", "g.trace", *other)
    assert replayed["metrics"]["cycles"] < recorded["metrics"]["cycles"]
    assert figures(replayed) == figures(gpnpu.json("generate", model, *options, *other))
    assert figures(gpnpu.json("sweep", "g.trace", *other)[0]) == figures(replayed)


@pytest.mark.parametrize(
    "options",
    [
        "--prompt-tokens 8 --new-tokens 2500 --product QC-N",
        "--prompt-tokens 3000 --new-tokens 3000 --num-cores 2 --ext-bw 8 --prefill-chunk 2",
    ],
)
def test_skipped_steps_are_within_half_a_percent(gpnpu, tmp_path, options):
    config = llamas.config_of("llama", max_position_embeddings=8192)
    words = ("generate", llamas.save_config(tmp_path / "llama", config), *options.split())
    quick = gpnpu.json(*words, "--timing-only")
    whole = gpnpu.json(*words, "--timing-only", "--every-step")
    skipped = sum(not step["simulated"] for step in quick["steps"][1:])
    assert skipped > len(quick["steps"]) / 2
    assert any(f"{skipped} decode steps were skipped" in notice for notice in quick["notices"])
    assert all(step["simulated"] for step in whole["steps"])
    assert_sums(quick)
    for key in ("cycles", "ttft_ms", "tokens_per_s", "energy_per_token_mj", "ext_rd_bytes"):
        assert quick["metrics"][key] == pytest.approx(whole["metrics"][key], rel=0.005)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("llama", "--ocm-size 48MB --precision fp16"),
        ("gemma2", "--precision w8a8 --num-cores 2 --batch-size 2"),
        ("mixtral", "--precision w4a16 --ext-bw 25.6"),
    ],
)
def test_skipped_layers_are_within_half_a_percent(gpnpu, tmp_path, name, options):
    sizes = {"hidden_size": 2048, "intermediate_size": 14336, "num_hidden_layers": 16}
    model = llamas.save_config(tmp_path / name, llamas.config_of(name, **sizes, head_dim=128))
    words = ("generate", model, "--prompt-tokens=32", "--new-tokens=3", *options.split())
    quick = gpnpu.json(*words, "--timing-only", "--plot", "rate.svg")
    whole = gpnpu.json(*words, "--timing-only", "--every-step")
    assert any("layers were skipped" in notice for notice in quick["notices"])
    assert not any("skipped" in notice for notice in whole["notices"])
    assert_sums(quick)
    for key in ("ttft_ms", "tokens_per_s", "energy_mj", "ext_rd_bytes", "ext_wr_bytes", "kv_bytes"):
        assert quick["metrics"][key] == pytest.approx(whole["metrics"][key], rel=0.005)
    for key in ("name", "macs", "compulsory_bytes"):
        assert [r[key] for r in quick["regions"]] == [r[key] for r in whole["regions"]]


@pytest.mark.unsanitized
def test_a_timing_only_8b_model_fits_in_300_mb(command, tmp_path):
    model = shlex.quote(str(ROOT / "examples/llama-8b"))
    words = f"generate {model} --prompt-tokens 1024 --new-tokens 256 --precision w4a16"
    assert Bench(command, tmp_path, 1).trial(f"{words} --timing-only")().megabytes < 300


@pytest.mark.unsanitized
def test_the_two_programs_share_their_weights(command, tmp_path):
    config = llamas.config_of(
        "llama", hidden_size=1024, intermediate_size=4096, num_hidden_layers=4
    )
    llamas.save_config(tmp_path / "llama", config | {"torch_dtype": "float32"})
    cost = Bench(command, tmp_path, 1).trial("generate llama --prompt-tokens 4 --new-tokens 2")()
    assert cost.megabytes < 1.5 * 4 * 4 * 15 * 1024 * 1024 / 1e6


@pytest.mark.unsanitized
def test_wide_matrices_take_no_memory_in_a_timing_only_run(gpnpu, tmp_path):
    config = llamas.config_of("llama", intermediate_size=1 << 20, num_hidden_layers=8)
    model = llamas.save_config(tmp_path / "llama", config)
    words = ["--prompt-tokens=1", "--new-tokens=1", "--timing-only"]
    done = run_within(gpnpu, 200, "generate", model, *words)
    assert done.returncode == 0, done.stderr


@pytest.mark.unsanitized
def test_a_large_batch_is_planned_in_little_memory(gpnpu, tmp_path):
    model = llamas.save_config(tmp_path / "llama", llamas.config_of("llama"))
    words = ["--prompt-tokens=8", "--new-tokens=1", "--timing-only", "--batch-size=16384"]
    done = run_within(gpnpu, 200, "generate", model, *words)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "words",
    [
        ("--prompt-tokens=1048577",),
        ("--prompt-tokens=1", "--new-tokens=1048577"),
        ("--shape=input_ids=1x1048577",),
    ],
)
def test_too_many_tokens(gpnpu, tmp_path, words):
    config = llamas.config_of("llama", max_position_embeddings=1 << 25)
    model = llamas.save_config(tmp_path / "llama", config)
    assert "1048576" in gpnpu("generate", model, "--timing-only", *words, status=2).stderr


def test_a_long_generation_shows_its_progress(gpnpu, tmp_path):
    config = llamas.config_of("llama", max_position_embeddings=10**6)
    model = llamas.save_config(tmp_path / "llama", config)
    words = ["generate", model, "--prompt-tokens=1", "--new-tokens=100000", "--no-db"]
    shown = terminal_until(gpnpu, b" left", *words)
    assert re.search(rb"\] decoding \d+ of 100000 tokens, about", shown)


def test_python_goes_from_text_to_text(model):
    vocabulary = {f"w{i}": i for i in range(96)}
    settings = {
        "version": "1.0",
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "w0"},
    }
    with pytest.raises(package.InvalidInputError, match=r"tokenizer\.json"):
        package.generate(model, "w5")
    (model / "tokenizer.json").write_text(json.dumps(settings))
    text, expected = (" ".join(f"w{i}" for i in ids) for ids in (llamas.PROMPT, TOKENS))
    assert package.generate(model / "config.json", text, 12).text == expected
    assert package.generate(model, [text, llamas.PROMPT], 12).text == [expected] * 2
    (model / "tokenizer_config.json").write_text(json.dumps({"bos_token": "w5"}))
    (model / "chat_template.jinja").write_text("{{ bos_token }} {{ messages[0].content }}")
    chat = [{"role": "user", "content": text.removeprefix("w5 ")}]
    assert package.generate(model, chat, 12).text == expected


def test_python_gives_the_commands_figures(gpnpu, model):
    made = package.generate(model, np.array(llamas.PROMPT), 12, keep_logits=True)
    assert (made.tokens, made.text) == (TOKENS, None)
    assert made.logits.argmax(2).tolist() == [TOKENS]
    assert figures(made) == figures(gpnpu.json("generate", model, *GIVEN))
    points = package.sweep(model, prompt_tokens=[4, 8], options={"new_tokens": 3})
    alone = package.generate(model, prompt_tokens=8, new_tokens=3, timing_only=True)
    assert figures(points[1]) == figures(alone)
