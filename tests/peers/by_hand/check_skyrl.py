"""Runs examples/train_skyrl.py through SkyRL's own settings, dataset and generator. Only the model is scripted."""

import asyncio
import tempfile
from pathlib import Path

from scripted import TOKENIZER, call, check, replies
from skyrl.train.dataset import PromptDataset
from skyrl.train.generators.skyrl_gym_generator import SkyRLGymGenerator
from skyrl.train.utils import validate_cfg
from skyrl_gym.envs import register
from train_skyrl import OPTIONS, BugsBuddyTextEnv, config_with_data


class Model:
    def __init__(self, texts):
        self.texts = texts

    async def generate(self, *_, **__):
        text = self.texts.pop(0)
        ids = TOKENIZER.encode(text)
        return {
            "responses": [text],
            "response_ids": [ids],
            "stop_reasons": ["stop"],
            "response_logprobs": [[0.0] * len(ids)],
        }

    async def finish_session(self, _):
        pass


async def main(folder):
    validate_cfg(config := config_with_data(folder, []))
    register(id="bugs_buddy", entry_point=BugsBuddyTextEnv)
    dataset = PromptDataset(config.data.train_data, TOKENIZER, config.trainer.max_prompt_length, num_workers=1)
    prompt, env_class, extras, _ = dataset[0]
    options = {**OPTIONS, **extras}
    generator = SkyRLGymGenerator(config.generator, config.environment.skyrl_gym, Model(replies(options)), TOKENIZER)
    played = await generator.agent_loop(prompt, env_class, extras, 4096, config.generator.max_input_length)
    check(options, played.prompt_ids, played.response_ids, played.loss_mask, sum(played.reward))
    assert config.trainer.ckpt_path == f"{folder}/checkpoints"

    (env := BugsBuddyTextEnv(None, extras)).init(prompt)
    [answer] = env.step(f"A thought with no tag, cut short after {call('run_tests', {})}, and")["observations"]
    assert answer["content"].startswith("An action is"), answer


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
