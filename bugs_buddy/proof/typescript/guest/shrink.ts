// Makes a failing input as simple as it can be while it fails in the same way.

import type { InputGenerator } from "./generate.js";
import type { Verdict } from "./judge.js";
import { cleanNumber } from "./mining.js";
import { LISTS, mapped, partsOf, replaced, sourceOf, type Value } from "./values.js";

export type Attempt = (input: Value) => Promise<Verdict | undefined>;
export type Shrunk = [input: Value, verdict: Verdict, isLeast: boolean];

export async function shrunk(
  generator: InputGenerator,
  input: Value,
  verdict: Verdict,
  attempt: Attempt,
  most: number,
): Promise<Shrunk> {
  const tried = new Set([sourceOf(input)]);
  for (let isSmaller = true; isSmaller;) {
    isSmaller = false;
    for (let at = 1; at < partsOf(input).length; at++) {
      for (const candidate of candidates(generator, input, at)) {
        const text = sourceOf(candidate);
        if (tried.has(text)) continue;
        const again = tried.add(text).size > most ? undefined : await attempt(candidate);
        if (!again) return [input, verdict, false];
        if (again.kind === verdict.kind && again.oracle === verdict.oracle && again.violated === verdict.violated) {
          [input, verdict, isSmaller] = [candidate, again, true];
          at--;
          break;
        }
      }
    }
  }
  return [input, verdict, true];
}

function* candidates(generator: InputGenerator, input: Value, at: number): Iterable<Value> {
  const part = partsOf(input)[at];
  const hasTwin = part.atom !== undefined && partsOf(input).filter(({ atom }) => atom === part.atom).length > 1;
  for (const each of simpler(generator, part)) {
    yield replaced(input, at, each);
    // Some failures need two parts to stay equal.
    if (hasTwin && each.type === part.type) {
      yield mapped(input, (other) => (other.atom === part.atom ? { ...other, atom: each.atom } : other));
    }
  }
}

function* simpler(generator: InputGenerator, part: Value): Iterable<Value> {
  const { atom, items, type } = part;
  const least = generator.least(part.declared);
  if (least.type !== type || (items.length && sourceOf(least).length < sourceOf(part).length)) yield least;
  if (type.kind === "string") { for (const each of simplerTexts(String(atom))) yield { ...part, atom: each }; }
  if (type.kind === "number" || type.kind === "bigint") {
    for (const each of simplerNumbers(Number(atom))) yield { ...part, atom: cleanNumber(each) };
  }
  if (LISTS.includes(type.kind)) { for (const each of shorter(items)) yield { ...part, items: each }; }
}

function* simplerNumbers(number: number): Iterable<number> {
  const size = Math.abs(number);
  yield* [0, 1, -1, 2].filter((each) => Math.abs(each) < size && (each >= 0 || number < 0));
  if (number < 0) yield size;
  if (!Number.isInteger(number)) {
    const rounded = [0, 1, 2].map((digits) => Number(number.toFixed(digits)));
    yield* [Math.trunc(number), ...rounded].filter((each) => String(each).length < String(number).length);
  }
  for (let step = Math.trunc(number / 2); step; step = Math.trunc(step / 2)) yield number - step;
}

function* simplerTexts(text: string): Iterable<string> {
  const letters = [...text];
  for (const each of shorter(letters)) yield each.join("");
  for (const [at, letter] of letters.entries()) {
    if (letter !== "a" && letters.length < 30) yield letters.with(at, "a").join("");
  }
}

function* shorter<T>(items: readonly T[]): Iterable<T[]> {
  for (let size = items.length; size; size >>= 1) {
    for (let at = 0; at + size <= items.length; at += size) yield items.toSpliced(at, size);
  }
}
