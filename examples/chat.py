"""Chats with a language model, such as SmolLM2. An empty line ends it.

pip install "optimum-onnx[onnxruntime]"
optimum-cli export onnx --model HuggingFaceTB/SmolLM2-135M-Instruct --task text-generation-with-past smollm2
python chat.py smollm2
"""

import contextlib
import sys

import ingot


def main(folder: str) -> None:
    model = ingot.Generator(folder)
    messages = []
    while line := input("> "):
        messages.append({"role": "user", "content": line})
        answer = ""
        # The earlier turns are still in the cache, so only the new message is read.
        for piece in model.stream(messages, max_tokens=200):
            print(piece, end="", flush=True)
            answer += piece
        print()
        messages.append({"role": "assistant", "content": answer})


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        main(sys.argv[1])
