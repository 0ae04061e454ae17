"""How many tokens an episode takes, as a trainer counts them.

uv run python benchmarks/tokens.py

An agent runs the tests, reads three whole files, searches once, and submits a witness and a fix, with no reasoning.
"""

from __future__ import annotations

import asyncio
import json
import statistics
from collections import defaultdict

from huggingface_hub import hf_hub_download
from playing import Script
from sizes import sized
from tokenizers import Tokenizer

from bugs_buddy.core.config import Settings
from bugs_buddy.env.host import Host
from bugs_buddy.env.local import LocalEnv
from bugs_buddy.env.prompts import INSTRUCTIONS, opening_text, step_text
from bugs_buddy.env.toolbox import openai_tools
from bugs_buddy.evaluation.evaluate import sample

TOKENIZER, TASKS = "HuggingFaceTB/SmolLM2-135M-Instruct", sized(60, tiny=2)
TOKENS_AROUND_A_TURN = 20  # A chat template's markers for a call and its result.


async def main() -> None:
    tokenizer, counts = Tokenizer.from_file(hf_hub_download(TOKENIZER, "tokenizer.json")).compile(), defaultdict(list)
    async with Host.of(Settings.from_environment()) as host:
        for entry in sample(host.library.entries, TASKS, seed=0):
            script, env = Script(host.library.load(entry.id)), LocalEnv(host)
            opening = opening_text((await env.reset(task_id=entry.id)).observation)
            counts["prompt"].append(len(tokenizer.encode(INSTRUCTIONS + json.dumps(openai_tools()) + opening).ids))
            reads = [("read_file", {"filename": path}) for path, _ in script.reads]
            steps = [("run_tests", {}), *reads, ("search_code", {"query": script.query})]
            total = 0
            for tool, args in [*steps, ("submit_root_cause", script.answer)]:
                seen = step_text((await env.step(action := {"tool": tool, "args": args})).observation)
                counts[tool].append(len(tokenizer.encode(json.dumps(action) + seen).ids) + TOKENS_AROUND_A_TURN)
                total += counts[tool][-1]
            counts["whole completion"].append(total)
    for name, each in counts.items():
        print(f"{name:<20} median {statistics.median(each):>6.0f}  95% {statistics.quantiles(each, n=20)[-1]:>6.0f}")


if __name__ == "__main__":
    asyncio.run(main())
