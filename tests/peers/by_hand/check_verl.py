"""Runs examples/train_verl.py through verl's own settings, dataset and rollout worker. Only the model is scripted."""

import asyncio
import tempfile
import zlib
from pathlib import Path

import numpy as np
from hydra import compose, initialize_config_module
from scripted import TOKENIZER, check, replies, save_model_without_weights
from train_verl import OPTIONS, settings_with_data
from verl import DataProto
from verl.experimental.agent_loop.agent_loop import AgentLoopWorker
from verl.trainer.ppo.utils import need_critic, need_reference_policy
from verl.utils.config import validate_config
from verl.utils.dataset.rl_dataset import RLHFDataset, collate_fn
from verl.workers.rollout.replica import TokenOutput


class Model:
    def __init__(self, texts):
        self.texts = texts

    async def generate(self, **_):
        return TokenOutput(token_ids=TOKENIZER.encode(self.texts.pop(0)))


async def main(folder):
    save_model_without_weights(folder)
    with initialize_config_module("verl.trainer.config", version_base=None):
        config = compose("ppo_trainer", [*settings_with_data(folder), f"actor_rollout_ref.model.path={folder}"])
    validate_config(config, need_reference_policy(config), need_critic(config))
    assert config.trainer.save_freq > 0 < config.trainer.test_freq and str(folder) in config.trainer.default_local_dir
    row = RLHFDataset(config.data.train_files, TOKENIZER, config.data)[0]
    options = {**OPTIONS, "task_id": row["extra_info"]["task_id"], "variant": zlib.crc32(b"group")}
    batch = DataProto.from_single_dict({**collate_fn([row]), "uid": np.array(["group"], dtype=object)})
    played = (await AgentLoopWorker(config, Model(replies(options))).generate_sequences(batch)).batch[0]
    is_prompt, is_response = played["attention_mask"].bool().split([len(played["prompts"]), len(played["responses"])])
    response, mask = (played[name][is_response].tolist() for name in ("responses", "response_mask"))
    check(options, played["prompts"][is_prompt].tolist(), response, mask, played["rm_scores"].sum())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
