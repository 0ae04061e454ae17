"""Ids and certificates hash a layout's text, so that text must stay as format 1 had it."""

from bugs_buddy.core.layout import Layout


def test_a_layout_of_format_1_keeps_its_text():
    assert repr(Layout(requirements=("six==1.17.0",))) == (
        "Layout(import_roots=('.',), pytest_config=None, pytest_args=(), test_paths=(), set_aside=(), test_files=(), "
        "requirements=('six==1.17.0',), packages=())"
    )


def test_a_later_field_shows_once_it_is_set():
    assert repr(Layout(needs_session=True)).endswith("packages=(), needs_session=True)")
