from dataclasses import replace

import pytest

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.packs.format import Summary
from bugs_buddy.packs.reading import Pack, bundled_pack
from bugs_buddy.packs.writing import NewTask, add_to_pack


def test_a_codebase_gains_tasks_although_its_dependencies_hashes_have_changed(tmp_path):
    bundled = Pack(bundled_pack())
    task = bundled.load(bundled.index.tasks[0])

    def add(task_id, **changes):
        healthy = Workspace(task.codebase.healthy.files, replace(task.codebase.healthy.layout, **changes))
        summary = Summary(**{**bundled.index.tasks[0].summary, "id": task_id})
        codebase = replace(task.codebase, healthy=healthy)
        add_to_pack(tmp_path, [NewTask(summary, task.record, task.checks, codebase)], "")

    add("first")
    add("second", hashes=("a" * 43,))
    with pytest.raises(BadInputError, match="Another process added this codebase"):
        add("third", set_aside=("test_other.py",))
    assert [each.id for each in Pack(tmp_path).index.tasks] == ["first", "second"]
