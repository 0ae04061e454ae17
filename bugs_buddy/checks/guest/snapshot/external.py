"""Takes apart the values of classes from outside the codebase: the standard library's, and those of dependencies.

Such a class is the same for the reference and for a fix, so its private state can be compared, once caches and
memory layout are left out.
"""

from __future__ import annotations

import collections
import copyreg
import dataclasses
import functools
import hashlib
import inspect
import io
import math
import random
import re
import types
from collections.abc import Callable, Sequence
from typing import Any

from ....sandbox.guest import codebase
from . import applications
from .data import MOST_ITEMS, TOO_LARGE, Parts, Uncomparable
from .members import class_name, full_name, public_attributes, stored

_CACHE = re.compile(r"cache|memo(?!r)|^_+hash|weakref|finalizer|^__\w+_(private|fields_set)__$|^__dict__$", re.I)
_MESSAGE = re.compile(r"message|msg|reason|detail|description|strerror|^(text|obj|name_from|(end_)?(lineno|offset))$")
_ARGUMENT_FIELDS = ("dest", "nargs", "const", "default", "type", "choices", "required")
_DATA_LESS_BASES = frozenset({"builtins", "abc", "typing", "typing_extensions", "collections", "collections.abc"})
# Their state is in the operating system, or is about where and when the code ran.
_MACHINERY = (
    *("threading.Thread", "asyncio.AbstractEventLoop", "concurrent.Executor", "selectors.", "socket.", "ssl."),
    *("subprocess.Popen", "multiprocessing.", "tempfile.", "traceback.", "logging.Handler", "_io._IOBase"),
    *("builtins.frame", "builtins.traceback", "builtins.code"),
)
# They hold no result. What they do shows in the steps that use them.
_HELPERS = (
    *("contextlib.", "warnings.catch_warnings", "_thread.RLock", "_thread._local", "_pytest.", "unittest."),
    *("builtins.coroutine", "builtins.async_generator"),
)


def _future_parts(future: Any) -> Parts:
    if not future.done() or future.cancelled():
        return {"(done)": future.done()}
    return {"(done)": True, "(result)": future.exception() or future.result()}


def _parser_parts(parser: Any) -> Parts:
    """Reads what it accepts. No fix could guess the wording of its help, or the order of its options."""
    accepted = [
        (frozenset(each.option_strings), (type(each), *(getattr(each, name) for name in _ARGUMENT_FIELDS)))
        for each in parser._actions
    ]
    return {
        "(positional)": [argument for flags, argument in accepted if not flags],
        "(options)": {flags: argument for flags, argument in accepted if flags},
        "(defaults)": parser._defaults,
    }


# For classes that cannot be pickled, or whose pickles hold more than their value.
_READERS: dict[str, Callable[[Any], Parts]] = {
    "argparse.ArgumentParser": _parser_parts,
    "builtins.module": lambda module: {"(name)": module.__name__},
    "re.Pattern": lambda pattern: {"pattern": pattern.pattern, "flags": pattern.flags},
    "re.Match": lambda match: {"string": match.string, "regs": match.regs, "(groups)": match.groupdict()},
    "_struct.Struct": lambda struct: {"format": struct.format},
    "random.Random": lambda rng: {"(state)": hashlib.sha256(repr(random.Random.getstate(rng)).encode()).hexdigest()},
    "collections.UserString": lambda text: {"data": text.data},
    "lxml._Element": lambda node: {"tag": node.tag, "(state)": (dict(node.attrib), node.text, list(node), node.tail)},
    "weakref.ReferenceType": lambda reference: {"(target)": reference()},
    "_thread.lock": lambda lock: {"(locked)": lock.locked()},
    "_asyncio.Future": _future_parts,
    "concurrent.Future": _future_parts,
    "logging.Logger": lambda logger: {"name": logger.name},
    "logging.LogRecord": lambda record: {"name": record.name, "levelno": record.levelno},
    "warnings.WarningMessage": lambda warning: {"category": warning.category},
    **applications.READERS,
}


@functools.cache
def outside_bases(kind: type) -> tuple[type, ...]:
    """Returns the classes in its ancestry that are not the codebase's, and may hold data of their own."""
    return tuple(
        base for base in kind.__mro__ if not codebase.defines(base) and base.__module__ not in _DATA_LESS_BASES
    )


@functools.cache
def special_reader(kind: Any) -> Callable[[Any], Parts] | None:
    """Returns how to read a class for which neither its items nor its state will do."""
    bases = [base for base in kind.__mro__ if not codebase.defines(base)]
    names = [f"{str(base.__module__).partition('.')[0]}.{base.__name__}" for base in bases]
    if reader := next(filter(None, map(_READERS.get, names)), None):
        return reader
    if issubclass(kind, io.StringIO | io.BytesIO):
        return lambda stream: {"(contents)": None if stream.closed else stream.getvalue()}
    if any(name.startswith(_MACHINERY) for name in names):
        return lambda _: {} if codebase.defines(kind) else _unreadable(kind)
    if names[0].startswith(_HELPERS):
        return lambda _: {}
    if any(name.endswith(("Response", "ResponseBase")) for name in names):
        return _response_parts
    for method, reader in (("tolist", _array_parts), ("toarray", _sparse_parts), ("columns", _table_parts)):
        if hasattr(bases[0], method) and (hasattr(bases[0], "shape") or hasattr(bases[0], "typecode")):
            return reader
    return _digest_parts if hasattr(bases[0], "hexdigest") else None


def parts_of(value: Any) -> Parts:
    """Returns what the value's outside classes hold. It may be an instance of the codebase's subclass of one."""
    kind: type = type(value)
    try:
        return (special_reader(kind) or _pickled_parts)(value)
    except MemoryError:
        raise
    except Exception:
        return _unreadable(kind)


def _response_parts(response: Any) -> Parts:
    parts = applications.response_parts(response)
    return _pickled_parts(response) if parts is None else parts


def _unreadable(kind: type) -> Parts:
    return {"(state)": Uncomparable(f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins."))}


def _digest_parts(value: Any) -> Parts:
    return {"(digest)": value.hexdigest() if value.digest_size else value.hexdigest(32)}


def _array_parts(array: Any) -> Parts:
    """Reads the items in their logical order, so that strides, byte order and views make no difference."""
    shape = tuple(array.shape) if hasattr(array, "shape") else (len(array),)
    parts: Parts = {"shape": shape}
    if math.prod(shape) > MOST_ITEMS:
        return parts | {"(elements)": Uncomparable(TOO_LARGE)}
    if math.prod(shape):  # The type of an empty array is an accident of how it was made.
        parts["(type)"] = _element_type(array)
    flat = array.ravel() if len(shape) > 1 and hasattr(array, "ravel") else array
    parts["(elements)"] = flat.tolist()
    if hasattr(array, "axes"):  # A labelled series.
        parts |= {"name": array.name, "(labels)": _labels(array)}
    return parts


def _element_type(array: Any) -> Any:
    if not hasattr(array, "dtype"):
        return getattr(array, "typecode", None) or array.format
    if fields := getattr(array.dtype, "names", None):
        return fields
    # The width of a text is only room for the longest.
    return re.sub(r"^(str|bytes)\d+$", r"\1", str(getattr(array.dtype, "name", array.dtype)))


def _labels(table: Any) -> list[Any]:
    return [(list(axis.names), axis.tolist()) for axis in getattr(table, "axes", ())]


def _table_parts(table: Any) -> Parts:
    if math.prod(table.shape) > MOST_ITEMS:
        return {"shape": table.shape, "(columns)": Uncomparable(TOO_LARGE)}
    if not hasattr(table, "items"):
        return _pickled_parts(table)
    columns = [(_element_type(column) if len(column) else None, column.tolist()) for _, column in table.items()]
    return {"shape": table.shape, "(labels)": _labels(table), "(columns)": columns}


def _sparse_parts(matrix: Any) -> Parts:
    if math.prod(matrix.shape) > MOST_ITEMS:
        return {"shape": matrix.shape, "(elements)": Uncomparable(TOO_LARGE)}
    return _array_parts(matrix.toarray())


def _pickled_parts(value: Any) -> Parts:
    """Reads what `pickle` and `copy` would keep. Only the outside classes are asked, and never the codebase's."""
    kind: type = type(value)
    parts: Parts = {}
    reduce, get_state = _pickling(kind)
    if reduce:
        reduced = reduce(value)
        if isinstance(reduced, str):  # The name of a singleton.
            return {"(name)": reduced}
        state, items, entries = (*reduced[2:], None, None, None)[:3]
        parts["(arguments)"] = tuple(each for each in reduced[1] if each is not kind)
        if items or entries:
            parts["(contents)"] = list(items or ()), dict(entries or ())
    elif get_state:
        state = get_state(value)
    elif not _has_hidden_state(kind):
        state = stored(value)
    else:
        return _native_parts(value)
    if type(state) is tuple and len(state) == 2 and all(type(each) in (dict, type(None)) for each in state):
        state = {**(state[0] or {}), **(state[1] or {})}  # The `__dict__` and the slots.
    if type(state) is not dict or not all(type(name) is str for name in state):
        return parts if state is None else parts | {"(state)": state}
    if type(state.get("__dict__")) is dict:
        state = state | state["__dict__"]
    return parts | _without_caches(value, state)


@functools.cache
def _pickling(kind: type) -> tuple[Callable[[Any], Any] | None, Callable[[Any], Any] | None]:
    """Returns the outside classes' own ways to reduce a value and to get its state, where they have them."""
    if kind in copyreg.dispatch_table:
        return copyreg.dispatch_table[kind], None
    bases = [base for base in kind.__mro__[:-1] if not codebase.defines(base)]

    def method(name: str) -> Any:
        return next((getattr(base, name) for base in bases if name in vars(base)), None)

    if reduce := method("__reduce_ex__"):
        return lambda value: reduce(value, 4), None
    if reduce := method("__reduce__"):
        return reduce, None
    if arguments := method("__getnewargs__"):
        return lambda value: (kind, arguments(value), stored(value)), None
    return None, method("__getstate__")


@functools.cache
def _has_hidden_state(kind: type) -> bool:
    """Whether an instance is larger than its slots account for, as one of a class written in C is."""
    slots = sum(inspect.ismemberdescriptor(member) for base in kind.__mro__ for member in vars(base).values())
    pointers = slots + (kind.__dictoffset__ > 0) + (kind.__weakrefoffset__ > 0)
    return bool(kind.__itemsize__) or kind.__basicsize__ > object.__basicsize__ + pointers * tuple.__itemsize__


def _native_parts(value: Any) -> Parts:
    """Reads a class written in C that cannot be pickled: by its buffer, or else by the little that it shows."""
    kind: type = type(value)
    try:
        return {"(bytes)": memoryview(value).tobytes()}
    except TypeError:
        parts = _unreadable(kind)
    for name in dir(kind):
        if not name.startswith("_") and inspect.isdatadescriptor(getattr(kind, name, None)):
            try:
                shown = getattr(value, name)
            except Exception:
                continue
            if shown is None or type(shown) in (bool, str):  # A number may be an address or a descriptor.
                parts[name] = shown
    return parts


def _without_caches(value: Any, state: Parts) -> Parts:
    kind: type = type(value)
    parts = {}
    for name in sorted(state):
        match _role(kind, name):
            case "data":
                parts[name] = state[name]
            case "behind a property":  # It may be filled in only on first use.
                try:
                    parts[name[1:]] = getattr(value, name[1:])
                except Exception:
                    parts[name] = state[name]
    return parts


@functools.lru_cache(10_000)
def _role(kind: type, name: str) -> str:
    member = inspect.getattr_static(kind, name, None)
    is_cached_property = hasattr(member, "__get__") and not (hasattr(member, "__set__") or callable(member))
    if is_cached_property or name in _uncompared_fields(kind):
        return "cache"
    if not name.startswith("_"):
        return "data"
    if _CACHE.search(name):
        return "cache"
    if codebase.defines(kind):
        return "data" if name in _names_used(outside_bases(kind)) else "the codebase's private state"
    return "behind a property" if isinstance(inspect.getattr_static(kind, name[1:], None), property) else "data"


def _uncompared_fields(kind: type) -> list[str]:
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    names = [each.name for each in fields if not each.compare]
    return names + [each.name for each in getattr(kind, "__attrs_attrs__", ()) if not each.eq]


@functools.cache
def _names_used(classes: tuple[type, ...]) -> set[str]:
    """Returns the attributes that these classes define or that their methods mention."""
    names = set()
    for name, member in (item for each in classes for item in vars(each).items()):
        function = member.fget if isinstance(member, property) else member
        names.add(name)
        if isinstance(function, types.FunctionType):
            names.update(function.__code__.co_names)
    return names


def collection_extras(collection: Any) -> Parts:
    """Returns what an outside subclass of a built-in collection shows besides its items, as a cookie's value."""
    if isinstance(collection, collections.deque):
        return {} if collection.maxlen is None else {"maxlen": collection.maxlen}
    if isinstance(collection, Sequence) and hasattr(collection, "keys"):
        return applications.row_parts(collection)
    if not isinstance(collection, dict | list | set | frozenset) or not stored(collection):
        return {}
    parts = _without_caches(collection, stored(collection)).items()
    return {name: part for name, part in parts if not (name.startswith("_") or part is None or callable(part))}


def exception_parts(error: BaseException) -> Parts:
    """Returns what an exception carries besides its message."""
    parts = {name: item for name, item in public_attributes(error) if not _MESSAGE.search(name) and item is not None}
    kind: type = type(error)
    if any("errors" in vars(base) for base in outside_bases(kind)):
        parts |= applications.validation_parts(error)
    texts = [each for each in error.args if isinstance(each, str)]
    if error.args and not texts:
        parts["args"] = error.args
    return {name: item for name, item in parts.items() if not (isinstance(item, str) and " " in item and item in texts)}


def callable_parts(function: Any) -> Parts:
    """Says which function it is, if it has a public name. Any other is known only by what it does when called."""
    if isinstance(function, functools.partial):
        if "(name)" not in callable_parts(function.func) and not isinstance(function.func, type):
            return {}
        return {"(name)": "partial", "func": function.func, "args": function.args, "keywords": function.keywords}
    name, owner = getattr(function, "__name__", "_"), getattr(function, "__self__", None)
    if name.startswith("_") and not name.endswith("__"):
        return {}
    if owner is not None and not isinstance(owner, types.ModuleType):
        return {"(name)": name, "(owner)": owner}
    if isinstance(owner := getattr(function, "__objclass__", None), type):
        return {"(name)": f"{class_name(owner)}.{name}"}
    if found := full_name(function):
        return {"(name)": found}
    code = getattr(function, "__code__", None)
    if code and code.co_filename == codebase.SCRIPT_FILE:  # The check's own callback, which no fix can rewrite.
        return {"(name)": name, "(code)": hashlib.sha256(code.co_code).hexdigest()[:12]}
    return dict(public_attributes(function))
