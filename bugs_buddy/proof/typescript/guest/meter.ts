// Counts the steps of a call and records its coverage, through the probes that `../probes.py` inserts.

import process from "node:process";
import { realNow } from "./determinism.js";

const PLACES_PER_LINE = 16;
const PLACES_PER_FILE = 2 ** 22;
const STEPS_BETWEEN_CHECKS = 2 ** 7 - 1;
const MILLISECONDS_BETWEEN_MEMORY_CHECKS = 20;

/** Once it has been thrown, every probe throws it, so no `catch` can hold it for long. */
export class OverBudget extends Error {}

/** The errors that the code made itself, as opposed to the engine. */
export const deliberate = new WeakSet<object>();

export class Meter {
  static current: Meter | null = null;
  static paths: string[] = [];
  static mostBytes = Infinity;
  count = 0;
  last = 0;
  spent: "" | "steps" | "time" | "memory" = "";
  /** Each step from one place to another, with the place that it reached. */
  readonly arcs = new Map<number, number>();
  /** For each comparison of numbers, the difference that came closest to none. */
  readonly gaps = new Map<number, number>();
  /** The meter of the code that built the call's inputs. */
  setup?: Meter;
  readonly #deadline: number;
  #memoryCheckedAt = realNow();
  #bytes = Infinity;

  constructor(
    readonly mostSteps: number,
    seconds = Infinity,
  ) {
    this.#deadline = realNow() + 1000 * seconds;
  }

  step(place: number): void {
    if (++this.count > this.mostSteps) this.spent ||= "steps";
    if (!(this.count & STEPS_BETWEEN_CHECKS)) this.check();
    if (this.spent) throw new OverBudget();
    this.arcs.set((Math.imul(this.last, 40503) ^ place) & 0x3fffffff, place);
    this.last = place;
  }

  check(): void {
    const now = realNow();
    if (now > this.#deadline) this.spent ||= "time";
    if (now < this.#memoryCheckedAt + MILLISECONDS_BETWEEN_MEMORY_CHECKS) return;
    const bytes = process.memoryUsage.rss();
    // An array that grows needs twice its size for a moment. Memory that an earlier call left is not this one's.
    if (bytes > Meter.mostBytes / 2 && bytes > this.#bytes) this.spent ||= "memory";
    [this.#memoryCheckedAt, this.#bytes] = [now, Math.min(this.#bytes, bytes + Meter.mostBytes / 8)];
  }

  compare(place: number, gap: number): void {
    if (!(Math.abs(this.gaps.get(place) ?? Infinity) <= Math.abs(gap))) this.gaps.set(place, gap);
  }

  /** Yields the call's coverage features. An input that reaches a new one is worth varying. */
  *features(): Iterable<number> {
    yield* this.arcs.keys();
    for (const [place, gap] of this.gaps) yield -3 * place - Math.sign(gap);
  }

  lines(): Record<string, number[]> {
    const found: Record<string, Set<number>> = {};
    for (const [path, line] of [...this.arcs.values()].map(located)) (found[path] ??= new Set()).add(line);
    return Object.fromEntries(Object.entries(found).map(([path, lines]) => [path, [...lines].sort((a, b) => a - b)]));
  }
}

export function located(place: number): [path: string, line: number] {
  return [Meter.paths[Math.floor(place / PLACES_PER_FILE)], Math.floor((place % PLACES_PER_FILE) / PLACES_PER_LINE)];
}

export interface Probes {
  at(place: number): void;
  left<T>(value: T): T;
  right<T>(place: number, value: T): T;
  made<T extends object>(error: T): T;
}

export function probesFor(path: string): Probes {
  if (!Meter.paths.includes(path)) Meter.paths.push(path);
  const base = Meter.paths.indexOf(path) * PLACES_PER_FILE;
  let left: unknown;
  return {
    at: (place) => Meter.current?.step(base + place),
    left: (value) => (left = value),
    right(place, value) {
      if (typeof left === "number" && typeof value === "number") Meter.current?.compare(base + place, left - value);
      return value;
    },
    made(error) {
      if (error instanceof Error) deliberate.add(error);
      return error;
    },
  };
}
