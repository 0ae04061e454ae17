"""Makes new scripts by adding a call that reaches the changed code to the end of another test.

That test, the host, has put its own object in a state that the first script would not reach.
"""

from __future__ import annotations

from collections import defaultdict
from random import Random

from .messages import Seed
from .parents import Parent
from .steps import adapted, assigned, makers_in, method_in, operation_in, with_literals_inlined

_LONGEST_HOST = 40


class Splicer:
    def __init__(self, rng: Random, examples: list[Seed]) -> None:
        self._rng = rng
        self._hosts: dict[str, list[tuple[Seed, str]]] = defaultdict(list)
        """By the name of what made an object: the tests that have one, each with its variable."""
        self._makers: dict[str, dict[str, None]] = defaultdict(dict)
        """For each method, the names of what made the objects that tests call it on."""
        for seed in rng.sample(examples, len(examples)):
            for variable, maker in makers_in(seed.steps).items() if len(seed.steps) <= _LONGEST_HOST else ():
                self._hosts[maker].append((seed, variable))
                uses = (found for step in seed.steps if (found := operation_in(step)) and found[0] == variable)
                for _, use in uses:
                    self._makers[method_in(use)][maker] = None

    def spliced(self, parent: Parent, is_public: bool) -> Seed | None:
        """Splices a call into the next host. Returns None if no test has an object like the parent's."""
        rng, makers, steps = self._rng, makers_in(parent.steps), list(with_literals_inlined(parent.steps))
        operations = {at: found for at, step in enumerate(steps) if (found := operation_in(step))}
        reaching = [at for at in parent.reaching if at in operations and makers.get(operations[at][0]) in self._hosts]
        if not reaching:
            return None
        chosen = rng.choice(reaching)
        variable = operations[chosen][0]
        # Now and then the host has an object of another class with the same method, such as a subclass.
        other_makers = [*self._makers[method_in(operations[chosen][1])]] if rng.random() < 0.3 else []
        hosts = self._hosts[rng.choice(other_makers or [makers[variable]])]
        hosts.append(hosts.pop(0))
        host, target = hosts[-1]
        # The call and what looks at its effects, or else all that the parent does to the object.
        first, last = rng.choice(((chosen, chosen + 2), (chosen, chosen + 2), (0, len(steps))))
        script = list(host.steps)
        for at, (owner, call) in operations.items():
            if owner == variable and first <= at <= last:
                operation = adapted(target + call, host.steps, rng) if first else target + call
                script.append(assigned(operation, script))
        return Seed(script, is_public and host.is_public)
