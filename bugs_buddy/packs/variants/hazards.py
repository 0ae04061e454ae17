"""Finds code that could notice a refactoring, as reflection can. Whatever is not surely harmless counts."""

from __future__ import annotations

import ast
import builtins
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from bugs_buddy.languages.python.source_text import SourceText
from bugs_buddy.languages.python.statements import FUNCTIONS, T_STRING
from bugs_buddy.languages.python.walking import children, walk
from bugs_buddy.packs.variants.local_names import SHOWS_ITS_SOURCE, last_name
from bugs_buddy.packs.variants.synonyms import PRIVATE_WORD, WORD, Role

Hazard = Literal["source", "locals", "traceback", "names", "order", "ordering", "equality", "arithmetic", "builtins"]
"""Something that code may depend on, and that some refactoring would change."""
# The words that suggest each hazard.
_TRIGGERS: dict[Hazard, str] = {
    "source": "co_names co_code co_consts getsource getsourcelines findsource",
    "locals": "f_locals co_varnames co_freevars co_cellvars getargvalues getclosurevars getgeneratorlocals "
    "builtins.eval builtins.exec builtins.locals numexpr patsy statsmodels",
    "traceback": "tb_frame.f_locals",
    "names": "vars dir globals locals eval exec __dict__ __getattr__ __getattribute__ __setattr__ __delattr__ pickle "
    "shelve getmembers getattr_static attrgetter methodcaller f_globals co_name __getstate__ __set_name__ __doc__ "
    "__dir__ __globals__ getdoc co_qualname inspect.stack extract_stack getframeinfo getouterframes",
    "order": "vars globals locals __dict__ __subclasses__ __set_name__ f_globals __globals__ co_firstlineno",
    "ordering": "__lt__ __le__ __gt__ __ge__ numpy pandas sympy sqlalchemy torch",
    "equality": "__eq__ __ne__ numpy pandas sympy sqlalchemy torch",
    "arithmetic": "__iadd__ __isub__ __add__ __sub__ numpy pandas sympy torch",
}
_HAZARDS_OF = {
    word: {hazard for hazard, words in _TRIGGERS.items() if word in words.split()}
    for word in " ".join(_TRIGGERS.values()).split()
}
FRAME_HAZARDS: frozenset[Hazard] = frozenset({"source", "locals", "traceback"})
_INTERPRETER_PREFIXES = ("__", "f_", "co_")
_ACCESS_BY_NAME = ("getattr", "setattr", "hasattr", "delattr")
_TRUSTED_BUILTINS = ("len", "range", "abs", "min", "max")
_PLAIN_BASES = frozenset({*dir(builtins), "ABC", "Generic", "Protocol"}) - {"type"}
_PLAIN_CALLS = frozenset(
    {"staticmethod", "classmethod", "property", "abstractmethod", "cached_property", "dataclass", "contextmanager"}
    | {"cache", "lru_cache", "total_ordering", "final", "override", "field"}
)
_PLAIN_MODULES = ("abc", "contextlib", "dataclasses", "functools", "typing", "typing_extensions")
_RENAMABLE = re.compile(r"(?!.*__)_[A-Za-z]\w*[A-Za-z0-9]", re.ASCII)  # Not `_box__value`, which may be mangled.
_NAMED_TUPLE_API = ("_asdict", "_fields", "_field_defaults", "_make", "_replace")  # Others' code looks for them.
_QUOTED_LINE = re.compile(r'File ".*", line .*\n +(?!File ")(\S.*)')


def _first_name(node: ast.AST) -> str:
    """Returns `a` for `a.b.c`, `a.b.c(d)` and `a[d]`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return last_name(node)


class ClassInfo(NamedTuple):
    name: str
    bases: set[str]
    """It includes "?" if defining it or a subclass may run code: a metaclass, a decorator or `__init_subclass__`."""
    packages: set[str]
    """The packages that its bases are imported from."""
    members: set[str]


@dataclass
class FileAnalysis:
    """What one file does that limits how it and the others can be refactored."""

    hazards: set[Hazard] = field(default_factory=set)
    defined: dict[str, Role] = field(default_factory=dict)
    """The private names that it defines."""
    pinned: set[str] = field(default_factory=set)
    """The names that must not change."""
    passed_around: set[str] = field(default_factory=set)
    """The private names that are used other than in a call."""
    strings: set[str] = field(default_factory=set)
    """The strings that are one word."""
    quoted: set[str] = field(default_factory=set)
    """The lines of code in the tracebacks that its strings hold."""
    origins: dict[str, set[str]] = field(default_factory=dict)
    """The top packages that each name is imported from, in any scope. "" stands for any other way of binding it."""
    imported: set[tuple[str, str]] = field(default_factory=set)
    """Each name as its module has it, and the top package, which is empty for a relative import."""
    classes: list[ClassInfo] = field(default_factory=list)

    def is_plain(self, called: ast.AST) -> bool:
        """Whether it is one of the standard decorators, which keep no record of what they are given."""
        origins = self.origins.get(_first_name(called)) or self.origins.get("*", set())
        return last_name(called) in _PLAIN_CALLS and origins.issubset(_PLAIN_MODULES)


def analyse_file(tree: ast.Module, text: SourceText) -> FileAnalysis:
    nodes = walk(tree)
    has_private = any(isinstance(node, ast.Attribute) and node.attr.startswith("_") for node in nodes)
    analysis = FileAnalysis(pinned=_foreign_attributes(tree) if has_private else set(), origins=_origins(nodes))
    if any(name in analysis.origins for name in (*_TRUSTED_BUILTINS, "*")):
        analysis.hazards.add("builtins")
    harmless: set[ast.AST] = set()  # A parent comes before its children, and can vouch for them.
    for node in nodes:
        for word in _names_in(node, analysis, harmless, text):
            analysis.hazards.update(_HAZARDS_OF.get(word, ()))
    for node in tree.body:
        for target in getattr(node, "targets", [getattr(node, "target", None)]):
            if isinstance(target, ast.Name):
                analysis.defined[target.id] = "state"
    analysis.defined = {name: role for name, role in analysis.defined.items() if _RENAMABLE.fullmatch(name)}
    return analysis


def _origins(nodes: list[ast.AST]) -> dict[str, set[str]]:
    origins, methods = defaultdict[str, set[str]](set), set[ast.AST]()
    for node in nodes:
        if isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Load):
                origins[node.id].add("")
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                origins[alias.asname or top].add(top if isinstance(node, ast.Import) else _package_of(node))
        elif isinstance(node, ast.arg):
            origins[node.arg].add("")
        elif (name := getattr(node, "name", None)) and not isinstance(node, ast.alias) and node not in methods:
            origins[name].add("")
        if isinstance(node, ast.ClassDef):
            methods.update(each for each in node.body if isinstance(each, FUNCTIONS))
    return dict(origins)


def _package_of(node: ast.ImportFrom) -> str:
    return "" if node.level else (node.module or "").partition(".")[0]


def _names_in(node: ast.AST, analysis: FileAnalysis, harmless: set[ast.AST], text: SourceText) -> Iterable[str]:
    """Notes what the node does to private names, and returns the words in it that may suggest a hazard."""
    match node:
        case ast.Name(name) | ast.Attribute(_, name):
            is_called = node in harmless
            if name.startswith("_") and not is_called:
                analysis.passed_around.add(name)
            if name in _ACCESS_BY_NAME and not is_called:
                analysis.hazards.add("names")
            if isinstance(node, ast.Attribute):
                dotted = f"{last_name(node.value)}.{name}"
                is_harmless = name.startswith("co_") and node in harmless
                return () if is_harmless else (dotted if dotted in _HAZARDS_OF else name,)
            if is_called or (name != "dir" and name in analysis.origins):
                return (name,)
            return () if name == "dir" else (name, f"builtins.{name}")  # Anything may call it later.
        case ast.Call(function, arguments):
            if last_name(function) not in _ACCESS_BY_NAME or (arguments[1:] and isinstance(arguments[1], ast.Constant)):
                harmless.add(function)
            if last_name(function) == "CodeType":  # It only copies code.
                harmless.update(each for each in arguments if last_name(each).startswith("co_"))
        case ast.Subscript(ast.Attribute(_, "co_varnames") as variables, ast.Slice(None, ast.expr() as end)):
            if re.fullmatch("(co_)?arg_?count", last_name(end)):  # Only the parameters.
                harmless.add(variables)
        case ast.Expr(ast.Constant(str(prose)) as docstring) if ">>>" not in prose:
            harmless.add(docstring)
        case ast.Constant(str() | bytes() as value) if node not in harmless:
            written = value if isinstance(value, str) else value.decode("latin-1")
            analysis.pinned.update(PRIVATE_WORD.findall(written))
            analysis.quoted.update(map(str.strip, _QUOTED_LINE.findall(written)))
            if written.isidentifier():
                analysis.strings.add(written)
            if ">>>" in written or written.startswith(_INTERPRETER_PREFIXES):
                return WORD.findall(written)
        case ast.JoinedStr() if SHOWS_ITS_SOURCE.search(text.text_of(node)):
            analysis.pinned.update(PRIVATE_WORD.findall(text.text_of(node)))
        case _ if isinstance(node, T_STRING):
            analysis.pinned.update(PRIVATE_WORD.findall(text.text_of(node)))
        case ast.arg(name) | ast.keyword(str(name)):
            analysis.pinned.add(name)
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
            analysis.defined[name] = "function"
            if not all(map(analysis.is_plain, node.decorator_list)):
                analysis.pinned.add(name)
            return (name,) if name.startswith("__") else ()
        case ast.ClassDef():
            _note_class(node, analysis)
        case ast.Import(aliases):
            analysis.pinned.update(*(alias.name.split(".") for alias in aliases))
            return [alias.name.partition(".")[0] for alias in aliases]
        case ast.ImportFrom(module, aliases):
            package, names = _package_of(node), [alias.name for alias in aliases]
            analysis.pinned.update((module or "").split("."))
            analysis.imported.update((name, package) for name in names)
            analysis.imported.update((alias.asname, package) for alias in aliases if alias.asname)
            return [package, *names, *(f"{package}.{name}" for name in names)]
    return ()


def _note_class(node: ast.ClassDef, analysis: FileAnalysis) -> None:
    members = {each.name for each in node.body if isinstance(each, FUNCTIONS)}
    bases = {"?" if isinstance(each, ast.Call) else last_name(each) for each in node.bases}
    if node.keywords or "__init_subclass__" in members or not all(map(analysis.is_plain, node.decorator_list)):
        bases.add("?")
    packages = {
        package
        for each in node.bases
        if last_name(each) not in _PLAIN_BASES
        for package in analysis.origins.get(_first_name(each), ())
    }
    analysis.pinned.add(node.name)  # It shows in a repr and a traceback.
    for each in node.body:
        for target in getattr(each, "targets", [getattr(each, "target", None)]):
            if isinstance(target, ast.Name):
                members.add(target.id)
                if isinstance(each, ast.AnnAssign):  # It may be a field.
                    analysis.pinned.add(target.id)
    for inner in walk(node):
        if isinstance(inner, ast.Attribute) and inner.attr.startswith("_"):
            members.add(inner.attr)
            if isinstance(inner.ctx, ast.Store):
                analysis.defined.setdefault(inner.attr, "state")
    analysis.classes.append(ClassInfo(node.name, bases, packages, members))


def _foreign_attributes(tree: ast.AST) -> set[str]:
    """Returns the private attributes of objects that may not be the codebase's own, like a named tuple's `_replace`."""
    found = set()
    pending: list[tuple[ast.AST, tuple[str, ...]]] = [(tree, ())]
    while pending:
        node, own = pending.pop()
        if isinstance(node, ast.ClassDef):
            own = ("self", "cls", node.name)
        elif isinstance(node, ast.Attribute) and node.attr.startswith("_") and getattr(node.value, "id", "") not in own:
            found.add(node.attr)
        pending += [(child, own) for child in children(node) if not isinstance(child, (ast.Name, ast.Constant))]
    return found


class CodebaseAnalysis:
    """Combines the analyses of all the files."""

    def __init__(self, files: list[FileAnalysis], linked: list[FileAnalysis], packages: set[str]) -> None:
        """`linked` are the library's files that may be handed another's frames or code."""
        own = {*packages, ""}
        self.hazards = {hazard for each in files for hazard in each.hazards} - FRAME_HAZARDS - {"builtins"}
        """The hazards that reach beyond their own file."""
        self.hazards.update(*(each.hazards & FRAME_HAZARDS for each in linked))
        self.kept = {each for file in files for line in file.quoted for each in (line, *WORD.findall(line))}
        """Names and stripped lines that stay as they are."""
        if "traceback" in self.hazards:  # It may look for a variable by name.
            self.kept.update(*(each.strings for each in linked))
        classes = [each for file in files for each in file.classes]
        imported = {name for file in files for name, package in file.imported if package not in own}
        known = ({each.name for each in classes} - imported) | _PLAIN_BASES
        self.exposed = {
            each.name
            for each in classes
            if not (each.bases <= known and each.packages <= own) or each.name in each.bases
        }
        """Classes that code from outside may look into, with their ancestors and descendants."""
        families = [{each.name, *each.bases} - _PLAIN_BASES for each in classes]
        while more := [each for each in families if each & self.exposed and not each <= self.exposed]:
            self.exposed.update(*more)
        pinned = imported.union(_NAMED_TUPLE_API, *(file.pinned for file in files))
        pinned.update(*(each.members for each in classes if each.name in self.exposed))
        defined = {name: role for file in files for name, role in file.defined.items()}
        # A function carries its name wherever it is passed.
        pinned.update(name for file in files for name in file.passed_around if defined.get(name) == "function")
        is_safe = all(each.hazards.isdisjoint({"names", *FRAME_HAZARDS}) for each in files)
        self.private = {name: defined[name] for name in sorted(defined.keys() - pinned) if is_safe}
        """The private names that can be changed."""
