def last_n(xs: list[int], n: int) -> list[int]:
    return xs[-n:]


def mean_of_last(xs: list[int]) -> float:
    tail = last_n(xs, 3)
    return sum(tail) / len(tail)
