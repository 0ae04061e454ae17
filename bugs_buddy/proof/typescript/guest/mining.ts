// Collects the constants of the code and of its conditions, and generates numbers and strings close to them.

import type { Random } from "./determinism.js";
import { textLike } from "./patterns.js";
import { leaves, unlessItThrows } from "./snapshot.js";
import type { Subject } from "./subject.js";

const TOKEN =
  /\/\/.*|\/\*[^]*?\*\/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\.|[^`\\])*`|(?<=[(,=:!&|?]\s*|return\s+|^\s*)\/(?:\\.|\[(?:\\.|[^\]\\\n])*\]|[^/\\\n])+\/|\d[\d_]*(?:\.\d+)?(?:e[+-]?\d+)?(?:x[\da-f]+)?|(?<![.\w$])[A-Za-z_$][\w$]*/gim;
const MOST_KEPT = 300;
const LONGEST = 80;
const ODD_TEXTS = [
  " ",
  "a b",
  "A",
  "0",
  "1",
  "-1",
  "1.5",
  "a,b",
  "a-b",
  "a.b",
  "/",
  "\n",
  " a ",
  "é",
  "😀",
  "ab",
  "aa",
];
const TEXTS_BY_NAME: [RegExp, string[]][] = [
  [/mail/i, ["a@example.com", "A.b+c@example.co.uk"]],
  [/ur[li]|href|link/i, ["https://example.com/a/b?c=1&d=2#e", "http://example.com"]],
  [/date|time|day|iso/i, ["2024-02-29", "2023-12-31T23:59:59Z", "12:30"]],
  [/path|file|dir/i, ["a/b.txt", "/a/b/", "a.tar.gz", ".a", "../a"]],
  [/version/i, ["1.2.3", "1.10.0", "0.0.1-a.1"]],
  [/json/i, ['{"a":1}', "[1]", "null"]],
  [/colou?r|hex/i, ["#00ff0a", "#abc"]],
];
const DAY = 86_400_000;

export class ConstantPool {
  readonly #numbers: number[] = [];
  readonly #texts: string[] = [];
  readonly #patterns: string[] = [];
  readonly #seen = new Set<string>();
  readonly #random: Random;
  readonly #subject: Subject;

  constructor(
    subject: Subject,
    random: Random,
    readonly largest: number,
  ) {
    [this.#subject, this.#random] = [subject, random];
    const conditions = [...subject.target.preconditions, ...subject.target.postconditions].join("\n");
    this.collectFrom(`${subject.callee.source}\n${conditions}\n${subject.callee.comment.split("@example")[1] ?? ""}`);
    if (/MAX_SAFE_INTEGER/.test(subject.target.preconditions.join())) this.#keep(Number.MAX_SAFE_INTEGER);
    const { parameters, receiver } = subject.callee.signature;
    const constructorHead = receiver ? String(subject.valueOf(receiver.text)).match(/constructor\s*\([^)]*/)?.[0] : "";
    const names = [
      subject.target.name,
      constructorHead,
      subject.callee.source.match(/new (URL|Date)\(\w|JSON\.parse/g),
      ...parameters.map((each) => each.name),
    ].join();
    for (const [pattern, texts] of TEXTS_BY_NAME) if (pattern.test(names)) this.#texts.push(...texts);
  }

  collectFrom(source: string): void {
    for (const token of source.match(TOKEN) ?? []) {
      if (this.#seen.has(token) || /^\/[/*]/.test(token)) continue;
      this.#seen.add(token);
      if (token.startsWith("/")) this.#patterns.push(token.slice(1, -1));
      else if (token.startsWith("`")) token.slice(1, -1).split(/\$\{.*?\}/).forEach((each) => this.#keep(each));
      else unlessItThrows(() => this.#keepAllOf(this.#subject.valueOf(token)), undefined);
    }
  }

  /** `others` are the numbers and lengths already in the input. */
  number(others: number[]): number {
    const random = this.#random;
    const near = (each: number): number => each + random.pick([0, 0, 0, 1, -1]);
    const known = (): number => random.pick(this.#numbers);
    const [hasKnown, hasOthers] = [this.#numbers.length > 0, others.length > 0];
    const made = random.weighted(
      [30, () => random.below(4)],
      [14, () => random.below(13)],
      [6, () => -1 - random.below(4)],
      [hasKnown ? 20 : 0, () => near(known())],
      [hasKnown ? 4 : 0, () => near(known() * (2 + random.below(4)))],
      [hasKnown ? 2 : 0, () => known() + random.pick([0.5, -0.5, 0.01, -0.01])],
      [hasKnown ? 3 : 0, () => Math.round(known() * random.next())],
      [hasKnown ? 1 : 0, () => -known()],
      [hasOthers ? 14 : 0, () => near(random.pick(others))],
      [hasKnown && hasOthers ? 3 : 0, () => known() + random.pick([1, -1]) * random.pick(others)],
      [8, () => Math.round(this.largest ** random.next()) * random.pick([1, 1, 1, 1, -1])],
      [4, () => random.below(200)],
      [8, () => random.below(10 ** (2 + random.below(4))) / 100],
      [2, () => random.pick([0.5, 1.5, 2.5, -0.5, 0.1, 0.001, 1.005])],
    );
    return this.allows(made) ? cleanNumber(made) : 0;
  }

  /** A larger number is fair only where the code or a condition speaks of one. */
  allows(number: number): boolean {
    const size = Math.abs(number);
    return size <= this.largest || (size < 2 ** 53 && this.#numbers.some((each) => size <= Math.abs(each) + 1));
  }

  text(others: string[]): string {
    const random = this.#random;
    const [hasKnown, hasOthers] = [this.#texts.length > 0, others.length > 0];
    const word = (): string => Array.from({ length: 1 + random.below(3) }, () => random.pick("aabbcAB1")).join("");
    const piece = (): string =>
      random.weighted(
        [hasKnown ? 5 : 0, () => random.pick(this.#texts)],
        [hasKnown ? 1 : 0, () => random.pick([...random.pick(this.#texts)])],
        [this.#patterns.length ? 4 : 0, () => textLike(random.pick(this.#patterns), random)],
        [hasOthers ? 2 : 0, () => random.pick(others)],
        [4, word],
        [2, () => random.pick(ODD_TEXTS)],
        [1, () => String(this.number([]))],
      );
    const made = random.weighted(
      [2, () => ""],
      [10, piece],
      [6, () => Array.from({ length: 2 + random.below(4) }, piece).join("")],
      [2, () => Array.from({ length: 2 + random.below(3) }, word).join(piece())],
      [1, () => "a".repeat(Math.min(Math.abs(Math.trunc(this.number([]))), 300))],
    );
    return made.slice(0, 400).toWellFormed();
  }

  /** Returns a time in milliseconds. The ends of months and years matter most. */
  time(): number {
    const random = this.#random;
    const day = Date.UTC(random.pick([2023, 2024, 2027, 2000]), random.below(12), random.pick([1, 0, 15, 28, 29, 30]));
    return day + random.pick([0, 0, DAY / 2, DAY - 1000]);
  }

  #keepAllOf(value: unknown): void {
    if (typeof value === "function") return;
    const isTable = typeof value === "object" && value !== null &&
      !(Symbol.toStringTag in value && !(value instanceof Map || value instanceof Set));
    if (value instanceof RegExp) this.#patterns.push(value.source);
    else if (!isTable) this.#keep(value);
    else if (Object.keys(value).length < MOST_KEPT && !Object.values(globalThis).includes(value)) {
      [...(Array.isArray(value) ? [] : Object.keys(value)), ...leaves(value)].slice(0, 60).forEach((each) =>
        this.#keep(each)
      );
    }
  }

  #keep(value: unknown): void {
    const add = <T>(known: T[], each: T): unknown =>
      known.length < MOST_KEPT && !known.includes(each) && known.push(each);
    if (typeof value === "number" && Math.abs(value) < 2 ** 53 && value !== 0 && value !== 1) add(this.#numbers, value);
    if (typeof value === "string" && value && value.length <= LONGEST) add(this.#texts, value);
  }
}

/** Removes floating-point error from a number, and turns a negative zero into zero. */
export function cleanNumber(number: number): number {
  return (Number.isInteger(number) ? number : Number(number.toPrecision(12))) + 0;
}
