// Finds boundary values. It moves one number, by the secant method, until the two sides of a comparison are equal.

import type { InputGenerator } from "./generate.js";
import type { Attempt } from "./shrink.js";
import { partsOf, replaced, type Value } from "./values.js";

const MOST_ROUNDS = 10;

/** Returns inputs at and beside a boundary that `isKnown` has not seen. */
export async function boundaryNear(
  generator: InputGenerator,
  input: Value,
  measure: Attempt,
  isKnown: (place: number) => boolean,
): Promise<Value[]> {
  const parts = partsOf(input);
  const movable = [...parts.keys()].filter((at) => parts[at].type.kind === "number");
  if (!movable.length) return [];
  const at = generator.random.pick(movable);
  const moved = (number: number): Value => replaced(input, at, generator.withNumber(parts[at], number));
  const gapsAt = async (number: number): Promise<Map<number, number>> =>
    (await measure(moved(number)))?.meter.gaps ?? new Map();
  let [previous, current] = [Number(parts[at].atom), Number(parts[at].atom) + 1];
  let [before, now] = [await gapsAt(previous), await gapsAt(current)];
  const places = [...now.keys()].filter((each) =>
    before.has(each) && before.get(each) !== now.get(each) && !isKnown(each)
  );
  if (!places.length) return [];
  const place = generator.random.pick(places);
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const [was, is] = [before.get(place) ?? NaN, now.get(place) ?? NaN];
    const next = Math.round(current - (is * (current - previous)) / (is - was));
    if (!generator.pool.allows(next) || next === current) break;
    [previous, current, before, now] = [current, next, now, await gapsAt(next)];
  }
  return [current, current + 1, current - 1].map(moved);
}
