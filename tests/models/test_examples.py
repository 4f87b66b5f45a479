"""The examples, on trained models."""

import subprocess
import sys
from pathlib import Path

import pytest
import rank_sentences as example
from judge import assert_matches_peer

EXAMPLES = Path(__file__).parents[2] / "examples"


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def minilm():
    try:
        return example.download()
    except example.HubUnreachable:
        pytest.skip("the Hugging Face hub cannot be reached")


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("fp16", 1e-2)])
def test_minilm_with_its_mask(minilm, precision, tolerance, device):
    model, tokenizer = minilm
    feeds = [example.tokenize(tokenizer, texts) for texts in (example.SENTENCES, [example.QUERY])]
    assert not feeds[0]["attention_mask"].all()
    assert_matches_peer(model, feeds, device, tolerance, precision=precision)


def test_minilm_finds_the_answer(minilm, cache):
    lines = output_of(sys.executable, EXAMPLES / "rank_sentences.py").splitlines()
    assert "Knead the dough" in lines[1]


def test_the_generated_network_agrees_with_the_peer(cache):
    assert "from ONNX Runtime's" in output_of(sys.executable, EXAMPLES / "generated_network.py")


@pytest.mark.full
def test_resnet18_names_the_cat(tmp_path, cli, build_folder):
    output_of(sys.executable, EXAMPLES / "export_resnet18.py", tmp_path)
    model, labels, picture = (tmp_path / name for name in ("resnet18.onnx", "labels.txt", "cat.png"))
    answers = [
        output_of(sys.executable, EXAMPLES / "classify.py", model, labels, picture),
        output_of(build_folder / "bin" / "classify", model, labels, picture),
        cli("run", model, "--input", picture, "--imagenet", "--labels", labels).stdout,
    ]
    for answer in answers:
        assert " cat" in answer.splitlines()[0]
