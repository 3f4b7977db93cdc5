"""SmolLM2-135M-Instruct, and llama.cpp as a second reference. `-s` shows the figures."""

import subprocess

import gguf
import pytest
import torch
import transformers

import pumice
from pumice._language import sources
from pumice._support.cache import cache_folder
from support.language_models import (
    FAMILIES,
    find_greedy,
    find_logits,
    load_reference,
    save_folder,
    save_gguf,
    worst_error,
)
from support.manual import check_page
from support.tools import ROOT, succeed

pytestmark = pytest.mark.long

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = [{"role": "user", "content": "What is the capital of France?"}]
SMALL = {"context": 256, "chunk": 64}
# Half of what `pumice compile --quantize int4` loses.
MAX_PERPLEXITY = 24.68
CALIBRATION = (
    "To make a simple soup, chop two onions and a carrot, and fry them gently in butter. Add a "
    "litre of stock, and leave the pot to simmer for twenty minutes.\n\n"
    '"Did you lock the door?" she asked. He wasn\'t sure, so they drove back.\n\n'
    "In 1969, the committee approved a budget of $4.2 million for three new schools. Critics "
    "argued that the population was falling, but enrolment doubled within a decade."
)


@pytest.fixture(scope="module")
def folder():
    return sources.find_model(NAME)


@pytest.fixture(scope="module")
def tokenizer(folder):
    return transformers.AutoTokenizer.from_pretrained(folder)


@pytest.fixture(scope="module")
def llama_cpp():
    """The folder of its programs."""
    prefix, scripts = ROOT / "build/llama.cpp", ROOT / "scripts"
    if not (prefix / "bin/llama-simple").exists():
        python = ROOT / "build/bootstrap/bin/python"
        succeed(python, scripts / "create_env.py", prefix, scripts / "llama-cpp-packages.txt")
    return prefix / "bin"


def continue_text(llama_cpp, file, prompt, count):
    """Greedily, on the CPU."""
    command = [llama_cpp / "llama-simple", "-m", file, "-n", str(count), "-ngl", "0", prompt]
    printed = subprocess.run(command, capture_output=True, check=True, timeout=600).stdout
    return printed.decode(errors="replace").removeprefix(prompt).removesuffix("\n")


def test_as_published(folder, tokenizer):
    model, reference = pumice.LanguageModel(NAME, **SMALL), load_reference(folder)
    reply = model.chat(QUESTION, temperature=0, max_tokens=12)
    prompt = tokenizer.apply_chat_template(QUESTION, add_generation_prompt=True)["input_ids"]
    assert (reply, reply.finish_reason) == ("The capital of France is Paris.", "stop")
    assert [*reply.tokens, 2] == find_greedy(reference, prompt, len(reply.tokens) + 1)
    error = worst_error(model.logits(prompt[:12]), find_logits(reference, prompt[:12]))
    stored = model.module.program.resident_bytes / (2 * reference.num_parameters())
    print(f"\nas published: error {error:.1e}, {stored:.3f} of the file on the device")
    assert error < 1e-2
    assert stored < 1.05


def test_the_manual():
    check_page("language-models.md")


def test_q4_k_m_beside_llama_cpp(folder, tokenizer, llama_cpp, tmp_path):
    save_gguf(folder, tmp_path / "f16.gguf", lambda name: "F16", tokenizer="smollm")
    succeed(
        llama_cpp / "llama-quantize", tmp_path / "f16.gguf", file := tmp_path / "q.gguf", "Q4_K_M"
    )
    model = pumice.LanguageModel(file, **SMALL)
    text = "Naïve café, 1234 ☃!\n\n  def f(x):<|im_end|>"
    assert model.tokenizer.encode(text) == tokenizer.encode(text)

    prompt = tokenizer.apply_chat_template(QUESTION, add_generation_prompt=True, tokenize=False)
    reply = model.chat(QUESTION, temperature=0, max_tokens=12)
    theirs = continue_text(llama_cpp, file, prompt, 12)
    stored = model.module.program.resident_bytes / file.stat().st_size
    print(f"\nQ4_K_M: {reply!r}; llama.cpp: {theirs!r}; {stored:.3f} of the file on the device")
    assert "Paris" in reply
    assert reply == theirs
    assert stored < 1.15


@pytest.mark.parametrize("calibration", [None, CALIBRATION], ids=["plain", "calibrated"])
def test_perplexity_in_four_bits(folder, tokenizer, calibration):
    model = pumice.LanguageModel(NAME, quantize="int4", calibration=calibration, **SMALL)
    file = max(cache_folder().glob("weights/*.gguf"), key=lambda x: x.stat().st_mtime_ns)
    rounded = {
        x.name: gguf.dequantize(x.data, x.tensor_type) for x in gguf.GGUFReader(file).tensors
    }
    reference = load_reference(folder, rounded)
    tokens = tokenizer.encode((ROOT / "examples/perplexity.txt").read_text())
    perplexity = reference(torch.tensor([tokens]), labels=torch.tensor([tokens])).loss.exp().item()
    error = worst_error(model.logits(tokens[:12]), find_logits(reference, tokens[:12]))
    bits = 8 * model.module.program.resident_bytes / reference.num_parameters()
    print(f"\nperplexity {perplexity:.2f}, error {error:.1e}, ", end="")
    print(f"{model.bits_per_weight:.3f} bits in the file and {bits:.3f} on the device")
    assert perplexity <= MAX_PERPLEXITY
    assert max(model.bits_per_weight, bits) <= 5
    assert error < 1e-2


@pytest.mark.parametrize("family", sorted(FAMILIES.keys() - {"mistral"}))
def test_llama_cpp_reads_the_tests_files_as_pumice_does(tmp_path, llama_cpp, family):
    """Both must agree with transformers. llama.cpp ignores a Mistral's window."""
    folder = save_folder(tmp_path, family, **FAMILIES[family])
    save_gguf(folder, file := tmp_path / "model.gguf")
    tokenizer, prompt = transformers.GPT2Tokenizer.from_pretrained(folder), "1.2,3;4" * 11
    want = find_greedy(load_reference(folder), tokenizer.encode(prompt), 6)
    assert continue_text(llama_cpp, file, prompt, 6) == tokenizer.decode(want)
