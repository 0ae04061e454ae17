from __future__ import annotations

from bugs_buddy.buggy.fix.routes.values import Value
from bugs_buddy.buggy.fix.tools.navigation import BY_NAME, ProjectNavigation, Scripts
from bugs_buddy.env.tools import find_references


class FindReferences(ProjectNavigation, find_references.FindReferences):
    """List the lines that define or use a function, class, variable or attribute that a line names."""

    def _script_answer(self, scripts: Scripts, name: Value) -> list[str]:
        meant = scripts.definition(name)
        meanings = {each: scripts.definition(each) for each in scripts.written(name.code)}
        certain = scripts.listed(each for each, found in meanings.items() if meant and found == meant)
        possible = scripts.listed(each for each, found in meanings.items() if not (meant and found))
        possible = [line for line in possible if line not in certain]
        return [*certain, *[BY_NAME] * bool(possible), *possible]
