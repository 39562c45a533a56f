"""What are people writing about? Topics from text embeddings, with typical messages for each.

With a server running: python examples/text_topics.py [URL [FILE]]

FILE has a text on each line; without it, support messages are made from templates. This needs
`pip install '.[examples]'`, and downloads the all-MiniLM-L6-v2 model from Hugging Face once.
"""

import itertools
import random
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import shoal

MODEL = "Xenova/all-MiniLM-L6-v2"
TEMPLATES = [
    (
        ["I want", "how do I get", "please send", "I am still waiting for", "can I have"],
        ["a refund", "my money back", "a full refund", "my refund", "a reimbursement"],
        ["for this purchase", "for the broken item", "on my card", "as promised", "today"],
    ),
    (
        ["I forgot", "I cannot reset", "help me change", "I lost", "the site rejects"],
        ["my password", "my login password", "my passcode", "the password", "my login"],
        ["for my account", "and cannot sign in", "on the website", "again", "since Monday"],
    ),
    (
        ["where is", "please track", "the courier lost", "when will you deliver", "I never got"],
        ["my parcel", "my package", "the shipment", "my delivery", "the parcel"],
        ["from last week", "that was shipped", "sent by post", "due on Friday", "to my home"],
    ),
]


def support_messages():
    messages = [" ".join(words) for parts in TEMPLATES for words in itertools.product(*parts)]
    return random.Random(0).sample(messages, len(messages))


def embedder():
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))

    def embed(texts):
        tokens = tokenizer.encode_batch(texts)  # each is cut or padded to 128 tokens
        mask = np.array([t.attention_mask for t in tokens])
        inputs = {"input_ids": [t.ids for t in tokens], "attention_mask": mask}
        states = session.run(None, inputs | {"token_type_ids": np.zeros_like(mask)})[0]
        return (states * mask[:, :, None]).sum(axis=1)  # cosine ignores the length

    return embed


def main(url=None, file=None):
    texts = Path(file).read_text("utf-8").splitlines() if file else support_messages()
    embed, messages = embedder(), shoal.Client(url).stream("example-topics")
    messages.delete(missing_ok=True)
    messages.create(metric="cosine")
    for start in range(0, len(texts), 64):
        batch = texts[start : start + 64]
        messages.send({"embedding": e, "text": t} for e, t in zip(embed(batch), batch, strict=True))

    for topic in messages.clusters():
        print(f"Topic {topic.id}, weight {topic.weight:.0f}")
        for row in messages.points(cluster=topic.id, order="central", limit=3, fields=["text"]):
            print(f"  {row.text}")


if __name__ == "__main__":
    main(*sys.argv[1:])
