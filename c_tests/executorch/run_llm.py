"""An ordinary user of ExecuTorch's LLM runner: run_llm.py MODEL.pte."""

import struct
import sys
import tempfile

from executorch.extension.llm.runner import GenerationConfig, TextLLMRunner
from executorch.runtime import Runtime  # noqa: F401 (it registers the kernels and back ends)


def tokenizer() -> bytes:
    """In llama2.c's format: three special tokens, then one for each printable character."""
    words = [b"<unk>", b"<s>", b"</s>", *(bytes([code]) for code in range(32, 127))]
    entries = (struct.pack("fi", 0, len(word)) + word for word in words)
    return struct.pack("4i", len(words), 1, 2, 5) + b"".join(entries)


def main(model: str) -> None:
    with tempfile.NamedTemporaryFile() as file:
        file.write(tokenizer())
        file.flush()
        runner = TextLLMRunner(model, file.name)
    pieces: list[str] = []
    runner.generate("Once", GenerationConfig(max_new_tokens=12, temperature=0), pieces.append)
    print("\ntext:", "".join(pieces))


if __name__ == "__main__":
    main(*sys.argv[1:])
