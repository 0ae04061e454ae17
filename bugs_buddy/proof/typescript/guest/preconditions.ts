// Adjusts an input until it meets more of its preconditions.

import type { InputGenerator } from "./generate.js";
import { cleanNumber } from "./mining.js";
import { LISTS, mapped, partsOf, replaced, sourceOf, type Value } from "./values.js";

const MOST_MOVES = 12;
type Move = (part: Value) => Value;

const numbers = (change: (number: number) => number): Move => (part) =>
  part.type.kind === "number" ? { ...part, atom: cleanNumber(change(Number(part.atom))) } : part;
const lists = (change: (items: readonly Value[]) => Value[]): Move => (part) =>
  LISTS.includes(part.type.kind) ? { ...part, items: change(part.items) } : part;

/** Each meets a common precondition: whole, not negative, positive, in cents, sorted, distinct. */
const ADJUSTMENTS: Move[] = [
  numbers(Math.round),
  numbers(Math.abs),
  numbers((each) => Math.abs(Math.round(each)) || 1),
  numbers((each) => Math.round(each * 100) / 100),
  lists((items) => items.toSorted(ascending)),
  lists((items) => [...new Map(items.map((each) => [sourceOf(each), each])).values()]),
];

export function towardPreconditions(
  input: Value,
  generator: InputGenerator,
  countUnmet: (input: Value) => number,
): Value {
  const { random } = generator;
  let unmet = countUnmet(input);
  for (let move = 0; unmet && move < MOST_MOVES; move++) {
    const parts = partsOf(input);
    const at = random.pick([0, random.below(parts.length)]);
    const next = random.chance(0.6)
      ? replaced(input, at, mapped(parts[at], random.pick(ADJUSTMENTS)))
      : generator.varied(input);
    const left = countUnmet(next);
    if (left <= unmet) [input, unmet] = [next, left];
  }
  return input;
}

function ascending(one: Value, other: Value): number {
  const [a, b] = [one, other].map((each) => partsOf(each).find(({ atom }) => atom !== undefined)?.atom ?? 0);
  return a < b ? -1 : Number(a > b);
}
