from __future__ import annotations

from bugs_buddy.buggy.fix.routes.values import Value
from bugs_buddy.buggy.fix.tools.navigation import BY_NAME, ProjectNavigation, Scripts
from bugs_buddy.env.tools import go_to_definition


class GoToDefinition(ProjectNavigation, go_to_definition.GoToDefinition):
    """Show where a function, class, variable or attribute that a line names is defined."""

    def _script_answer(self, scripts: Scripts, name: Value) -> list[str]:
        if found := scripts.definition(name):
            return scripts.listed([found])
        namesakes = scripts.written(name.code) if name.kind.endswith("property_identifier") else ()
        if members := scripts.listed(each for each in namesakes if scripts.defines_member(each)):
            return [BY_NAME, *members]
        return [f"No definition of {self._name} was found. It may be a parameter, built in, or from a package."]
