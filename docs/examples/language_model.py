"""A language model as a room agent, with no training: it reads the captions and picks an exit.

`python language_model.py` tries it on 20 episodes of the generated houses.
`python language_model.py FILE.json` takes a file of trajectories on R2R's val_unseen, such as
NavGPT's, and walks the same episodes. That needs the real data.
"""

import re
import sys
from functools import cache
from string import ascii_uppercase
from typing import Any

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, logging

from vlnlib import plug, study, viz

PROMPT = """You are walking through a house. Instruction: {instruction}
So far: {history}
Where do you go next?
{options}
Answer:"""


@plug.register_text_agent("flan-t5", "rooms", "Flan-T5, zero-shot")
def flan_t5(
    instruction: str,
    history: list[str],
    view: str,
    actions: list[str],
    language_model: str = "google/flan-t5-small",
) -> tuple[str, str]:
    """Put the step as a multiple-choice question. The thought is the chance of each answer."""
    choices = dict(zip(ascii_uppercase, actions, strict=False))
    options = "\n".join(f"{letter}. {describe(action, view)}" for letter, action in choices.items())
    so_far = " ".join(history) or "You have not moved yet."
    prompt = PROMPT.format(instruction=instruction, history=so_far, options=options)
    chances = dict(zip(actions, chances_of(list(choices), prompt, language_model), strict=True))
    thought = ", ".join(f"{action} {chance:.0%}" for action, chance in chances.items())
    return max(chances, key=lambda action: chances[action]), thought


def describe(action: str, view: str) -> str:
    """An exit by its line of the view, such as `left, exit 2 (3.9 m): a sofa / a lamp`."""
    for line in view.splitlines():
        where, _, captions = line.partition(": ")
        if re.search(rf"{action} \(", where):
            return f"go {where.split(',')[0]}, to {captions.replace(' / ', ' and ')}"
    return "stop here, as you have arrived"


@torch.no_grad()
def chances_of(letters: list[str], prompt: str, name: str) -> list[float]:
    """The model's probability of beginning its answer with each of these letters."""
    tokenizer, model = load(name)
    start = torch.tensor([[model.config.decoder_start_token_id]])
    logits = model(**tokenizer(prompt, return_tensors="pt"), decoder_input_ids=start).logits[0, 0]
    return list(logits[[tokenizer.encode(letter)[0] for letter in letters]].softmax(0).tolist())


@cache
def load(name: str) -> tuple[Any, Any]:
    logging.set_verbosity_error()
    return AutoTokenizer.from_pretrained(name), AutoModelForSeq2SeqLM.from_pretrained(name).eval()


if __name__ == "__main__":
    if len(sys.argv) > 1:
        others = study.import_runs("the file", sys.argv[1], "r2r", "val_unseen", partial=True)
        ids = " ".join(others[0].scores("val_unseen").index)
        others += study.get_runs(study.plan(["room-random", "press-bert"], "study"))
        jobs = study.plan(["flan-t5"], "study", episode_ids=ids)
    else:
        others = study.get_runs(study.plan(["room-random"]))
        jobs = study.plan(["flan-t5"], sample=20)
    runs = study.get_runs(jobs) + others
    print(viz.describe(runs, "val_unseen"))
    table = study.summarise(runs, "val_unseen", partial=True)
    print(table.query("metric in ('SR', 'SPL')").drop(columns="seeds").round(1))
