"""The `random` policy blames a statement in one of the library's functions, each as likely as another."""

from __future__ import annotations

from bugs_buddy.evaluation.play import Play
from bugs_buddy.evaluation.shortcuts.look import readable_modules, statements_in
from bugs_buddy.evaluation.toolkit import Toolkit


async def guess(play: Play) -> None:
    tools = Toolkit(play)
    places = [(each.path, node.lineno) for each in await readable_modules(tools) for node, _ in statements_in(each)]
    await tools.submit(*tools.rng.choice(places or [(tools.library[0], 1)]))
