"""A small library with classes, in two modules, for builds to work on."""

from tests.support import workspace

SHOP = workspace(
    {
        "LICENSE": "MIT\n",
        "shop/__init__.py": "from shop.cart import Cart\n",
        "shop/prices.py": """
            def line_total(cents, count):
                if count < 1:
                    raise ValueError("count must be positive")
                total = cents * count
                if count >= 10:
                    total -= total // 10
                return min(total, 5000)  # No test gets near this.
        """,
        "shop/cart.py": """
            from shop.prices import line_total


            class Cart:
                def __init__(self):
                    self._totals = []

                def add(self, cents, count):
                    self._totals.append(line_total(cents, count))

                def total(self):
                    return sum(self._totals)
        """,
        "tests/test_cart.py": """
            import pytest

            from shop import Cart


            def test_sum():
                cart = Cart()
                cart.add(100, 2)
                cart.add(30, 1)
                assert cart.total() == 230


            def test_bulk():
                cart = Cart()
                cart.add(100, 10)
                assert cart.total() == 900


            def test_none():
                with pytest.raises(ValueError):
                    Cart().add(100, 0)


            def test_empty():
                assert Cart().total() == 0
        """,
    }
)
