import itertools
import textwrap
from random import Random

from bugs_buddy.checks.guest.scripts import with_changes
from bugs_buddy.checks.guest.values import Pool
from bugs_buddy.factory.projects.excerpts import excerpt
from bugs_buddy.factory.projects.observing import as_check, variations

FILE = textwrap.dedent('''
    """About parsing."""
    import os
    import pytest
    from shop import App, price, tax

    app = App()
    CASES = [(1, 2), (3, 4)]

    @app.route("/")
    def index():
        return "home"

    @pytest.fixture(name="client")
    def make_client():
        return app.client()

    @pytest.fixture
    def unused():
        return os.sep

    def test_home(client):
        """The faulty function is `render`."""
        assert client.get("/") == "home"  # See render.

    @pytest.mark.parametrize("rate", [10, 20, 30], ids=["a", "b", "c"])
    @pytest.mark.parametrize("count, expected", CASES)
    def test_price(count, expected, rate):
        assert price(count, rate) == expected

    class TestTax:
        def setup_method(self):
            self.rate = 5

        def test_other(self):
            assert os.name

        def test_refusal(self):
            with pytest.raises(ValueError, match="too low"):
                tax(-1)
            self.assertIn("due", tax(self.rate, "net"))
''')


def test_an_excerpt_has_what_its_test_needs_and_no_name_or_comment_that_could_hint():
    assert excerpt(FILE, "tests/web/test_render.py::test_home") == textwrap.dedent("""\
        # tests/web/test_bug_report.py
        import pytest
        from shop import App

        app = App()

        @app.route('/')
        def index():
            return 'home'

        @pytest.fixture(name='client')
        def make_client():
            return app.client()

        def test_report(client):
            assert client.get('/') == 'home'
    """)


def test_a_parametrized_test_keeps_the_case_that_pytest_numbers_so():
    code = excerpt(FILE, "test_it.py::test_price[3-4-b]", case=4)
    assert "parametrize('rate', [20])" in code and "parametrize('count, expected', [(3, 4)])" in code
    assert "CASES" not in code


def test_a_method_keeps_its_class_without_the_other_tests():
    code = excerpt(FILE, "test_it.py::TestTax::test_refusal")
    assert "class TestReport" in code and "setup_method" in code and "os" not in code
    assert excerpt(FILE, "test_it.py::TestTax::test_inherited") is None


def test_a_check_holds_no_expected_value_or_message():
    assert as_check(excerpt(FILE, "test_it.py::test_home"))[-1] == "    __observe__(client.get('/'))"
    assert as_check(excerpt(FILE, "test_it.py::test_price"))[-1] == "    __observe__(price(count, rate))"
    *_, raises, _, search = as_check(excerpt(FILE, "test_it.py::TestTax::test_refusal"))
    assert raises.strip() == "with pytest.raises(ValueError):"
    assert search.strip() == "__observe__(True if 'due' in tax(self.rate, 'net') else False)"


def test_variations_change_only_the_inputs():
    check = as_check(excerpt(FILE, "test_it.py::TestTax::test_refusal"))
    varied = [
        "\n".join(with_changes(check, each)) for each in itertools.islice(variations(check, Random(0), Pool()), 30)
    ]
    assert len(set(varied)) == 30 and any("'net'" not in each for each in varied)
    assert all("'due'" in each and "self.rate = 5" in each and compile(each, "check", "exec") for each in varied)


def test_the_first_variation_renames_a_path_everywhere():
    check = ["# test_bug_report.py", "def test_report(app):", "    app.add('/', 'hi')", "    __observe__(app.get('/'))"]
    assert next(variations(check, Random(0), Pool())) == {
        2: "    app.add('/x', 'hi')",
        3: "    __observe__(app.get('/x'))",
    }


def test_variations_resize_lists_and_repeat_calls():
    check = ["# test_bug_report.py", "def test_report(db):", "    db.add(None)", "    __observe__(mean([a, b]))"]
    lines = {line.strip() for changes in variations(check, Random(0), Pool()) for line in changes.values()}
    assert {"db.add(None); db.add(None)", "__observe__(mean([b]))", "__observe__(mean([a, b, a]))"} <= lines
