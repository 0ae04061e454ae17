"""Makes tasks, and proves them."""
