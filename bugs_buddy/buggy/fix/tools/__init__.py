"""The tools for a real project, one to a file. They replace an episode's of the same name."""

from bugs_buddy.buggy.fix.tools.base import ProjectContext
from bugs_buddy.buggy.fix.tools.create_file import CreateFile
from bugs_buddy.buggy.fix.tools.delete_file import DeleteFile
from bugs_buddy.buggy.fix.tools.edit_file import EditFile
from bugs_buddy.buggy.fix.tools.find_endpoint import FindEndpoint
from bugs_buddy.buggy.fix.tools.find_references import FindReferences
from bugs_buddy.buggy.fix.tools.go_to_definition import GoToDefinition
from bugs_buddy.buggy.fix.tools.inspect_function import InspectFunction
from bugs_buddy.buggy.fix.tools.investigate import Investigate
from bugs_buddy.buggy.fix.tools.list_symbols import ListSymbols
from bugs_buddy.buggy.fix.tools.read_file import ReadFile
from bugs_buddy.buggy.fix.tools.rename_file import RenameFile
from bugs_buddy.buggy.fix.tools.search_by_meaning import SearchByMeaning
from bugs_buddy.buggy.fix.tools.search_code import SearchCode
from bugs_buddy.buggy.project.privacy import visible
from bugs_buddy.env.tools.base import Tool
from bugs_buddy.env.tools.list_files import ListFiles

__all__ = ["PROJECT_TOOLS", "ProjectContext", "visible"]

PROJECT_TOOLS: dict[str, type[Tool]] = {
    "list_files": ListFiles,
    "read_file": ReadFile,
    "list_symbols": ListSymbols,
    "search_code": SearchCode,
    "search_by_meaning": SearchByMeaning,
    "find_endpoint": FindEndpoint,
    "inspect_function": InspectFunction,
    "go_to_definition": GoToDefinition,
    "find_references": FindReferences,
    "investigate": Investigate,
    "edit_file": EditFile,
    "create_file": CreateFile,
    "rename_file": RenameFile,
    "delete_file": DeleteFile,
}
