// Generates inputs from a function's types, and mutates them.

import type { Random } from "./determinism.js";
import type { InputSources, Signature, Type } from "./messages.js";
import { cleanNumber, type ConstantPool } from "./mining.js";
import { RECEIVER } from "./subject.js";
import { ABSENT, LISTS, NUMBER, partsOf, replaced, sourceOf, STRING, type, type Value } from "./values.js";

const DEEPEST = 4;
const ANYTHING = [
  NUMBER,
  NUMBER,
  STRING,
  STRING,
  type("array", "", NUMBER),
  type("array", "", STRING),
  type("record", "", STRING, NUMBER),
];
const literals = (...texts: string[]): Type[] => texts.map((each) => type("literal", each));
const BYTES = ["[]", "[0]", "[1, 2, 255]", "[104, 105, 33, 10]"];
const BUILTINS: Record<string, Type[]> = {
  Date: [type("date")],
  RegExp: literals("/a/", "/a/g", "/\\s+/"),
  Error: literals('new Error("a")', "new TypeError()"),
  URL: literals('new URL("https://example.com/")', 'new URL("http://a.example.com:8080/b/c?d=1#e")'),
  URLSearchParams: literals("new URLSearchParams()", 'new URLSearchParams("a=1&a=2&b=")'),
  Uint8Array: literals(...BYTES.map((each) => `new Uint8Array(${each})`)),
  Buffer: literals(...BYTES.map((each) => `Buffer.from(${each})`)),
  ArrayBuffer: literals("new ArrayBuffer(0)", "new ArrayBuffer(8)"),
  Symbol: literals('Symbol.for("a")'),
};
const OTHER_PRIMITIVES = literals("true", "false", "null");

/** A whole input is a tuple: the receiver, if there is one, and then the arguments. */
export class InputGenerator {
  readonly #names: string[];
  readonly #whole: Type;
  readonly #signature: Signature;
  readonly #obstacles = new Map<Type, string>();
  readonly #entries = new Map<Type, Type>();
  /** The parts of the input being made, which new parts may repeat. */
  #context: Value[] = [];

  constructor(
    signature: Signature,
    readonly pool: ConstantPool,
    readonly random: Random,
  ) {
    this.#signature = signature;
    const { parameters, receiver, methods } = signature;
    const calls = methods.map((each) => type("call", each.name, ...each.parameters)).filter((each) =>
      !this.#obstacle(each)
    );
    const used = receiver && calls.length
      ? type("used", "", receiver, type("array", "", type("union", "", ...calls)))
      : receiver;
    this.#names = [...(used ? [RECEIVER] : []), ...parameters.map((each) => each.name)];
    this.#whole = type("tuple", "", ...(used ? [used] : []), ...parameters.map((each) => each.type));
  }

  /** The reason why no input can be made, if there is one. */
  get obstacle(): string | undefined {
    const at = this.#whole.of.findIndex((each) => this.#obstacle(each));
    return at < 0
      ? undefined
      : `\`${this.#names[at]}\` needs the type \`${this.#obstacle(this.#whole.of[at])}\`, which cannot be generated`;
  }

  sourcesOf(input: Value): InputSources {
    const isLeftOut = (each: Value, at: number): boolean =>
      each.type === ABSENT ||
      (!each.items.length && this.#signature.parameters.some((p) => p.is_rest && p.name === this.#names[at]));
    return Object.fromEntries(
      input.items.flatMap((each, at) => (isLeftOut(each, at) ? [] : [[this.#names[at], sourceOf(each)]])),
    );
  }

  /** Says whether the input rests on types that were guessed, and so may be wrong. */
  isGuessed(input: Value): boolean {
    const offset = this.#names.length - this.#signature.parameters.length;
    const isLoose = ({ declared }: Value): boolean => this.#isLoose(declared);
    return this.#signature.parameters.some((each, at) => each.is_guessed && input.items[at + offset].type !== ABSENT) ||
      partsOf(input).some(isLoose);
  }

  fresh(): Value {
    this.#context = [];
    return this.make(this.#whole, 0);
  }

  least(declared = this.#whole): Value {
    return this.make(declared, Infinity);
  }

  /** From `DEEPEST` on, the simplest choice is taken, which also ends a recursive type. */
  make(declared: Type, depth: number): Value {
    const isLeast = depth > DEEPEST;
    const choices = this.choices(declared);
    const chosen = isLeast ? (choices.find((each) => !each.of.length) ?? choices[0]) : this.random.pick(choices);
    const length = isLeast ? 0 : this.random.pick(depth < 2 ? [0, 1, 1, 2, 2, 2, 3, 3, 4, 5, 7, 12] : [0, 1, 1, 2, 3]);
    const inner = LISTS.includes(chosen.kind) ? Array<Type>(length).fill(this.#itemType(chosen)) : chosen.of;
    const items = inner.map((each) => this.make(each, depth + 1));
    const value = { declared, type: chosen, atom: this.#atom(chosen, depth === Infinity), items };
    this.#context.push(value);
    return value;
  }

  varied(input: Value): Value {
    const parts = (this.#context = partsOf(input));
    if (parts.length < 2) return input;
    const at = 1 + this.random.below(parts.length - 1);
    return replaced(input, at, this.#varied(parts[at], parts));
  }

  /** Returns the concrete types that a declared type allows. */
  choices(declared: Type, hops = 0): Type[] {
    const { kind, text, of } = declared;
    const within = (
      types: Type[],
    ): Type[] => (hops > 20
      ? []
      : types.filter((each) => !this.#obstacle(each)).flatMap((each) => this.choices(each, hops + 1)));
    if (kind === "named") return within([this.#signature.definitions[text]]);
    if (kind === "optional") return [ABSENT, ...within(of), ...within(of)];
    if (kind === "union") return within(of);
    if (kind === "builtin") return BUILTINS[text];
    if (kind === "any" && !this.#isLoose(declared)) return [NUMBER];
    return kind === "any" || kind === "untyped"
      ? [...ANYTHING, ...(kind === "any" ? OTHER_PRIMITIVES : [])]
      : [declared];
  }

  /** A free type parameter is a number throughout, so that its uses agree. */
  #isLoose({ kind, text, of }: Type): boolean {
    if (kind === "optional" || kind === "union") return of.some((each) => this.#isLoose(each));
    return kind === "untyped" ||
      (kind === "any" && ["", "any", "unknown", "*", "?", "object", "Object", "{}"].includes(text));
  }

  #varied(part: Value, parts: Value[]): Value {
    const { random } = this;
    const { atom, items } = part;
    const twins = parts.filter((each) =>
      each !== part && each.type.kind === part.type.kind &&
      (each.declared === part.declared || (each.atom !== undefined && each.type.text === part.type.text))
    );
    const at = random.below(items.length);
    const isList = LISTS.includes(part.type.kind);
    const isFilled = isList && items.length > 0;
    return random.weighted<Value>(
      [4, () => this.make(part.declared, 1)],
      [twins.length ? 2 : 0, () => ({ ...random.pick(twins), declared: part.declared })],
      [part.type.kind === "number" ? 4 : 0, () => this.withNumber(part, this.#nudged(Number(atom)))],
      [part.type.kind === "string" ? 6 : 0, () => ({ ...part, atom: this.#edited(String(atom)) })],
      [
        isList ? 4 : 0,
        () => ({
          ...part,
          items: items.toSpliced(random.below(items.length + 1), 0, this.make(this.#itemType(part.type), 2)),
        }),
      ],
      [isFilled ? 2 : 0, () => ({ ...part, items: items.toSpliced(at, 1) })],
      [isFilled ? 2 : 0, () => ({ ...part, items: items.toSpliced(at, 0, random.pick(items)) })],
      [isFilled ? 1 : 0, () => ({ ...part, items: random.sample(items, items.length) })],
    );
  }

  withNumber(part: Value, number: number): Value {
    const isWhole = part.type.kind === "bigint" || part.type.text === "integer";
    return this.pool.allows(number) ? { ...part, atom: cleanNumber(isWhole ? Math.trunc(number) : number) } : part;
  }

  #nudged(number: number): number {
    return this.random.pick([number + 1, number - 1, 2 * number, Math.trunc(number / 2), -number, 10 * number]);
  }

  #edited(text: string): string {
    const letters = [...text];
    const at = this.random.pick([0, letters.length, this.random.below(letters.length)]);
    const addition = this.random.weighted([5, () => this.pool.text([])], [2, () => ""], [
      1,
      () => letters[at]?.toUpperCase() ?? "",
    ], [1, () => text]);
    return letters.toSpliced(at, this.random.below(2), addition).join("").slice(0, 400).toWellFormed();
  }

  #atom({ kind, text }: Type, isLeast: boolean): number | string | undefined {
    const others = this.#context.slice(-30);
    if (kind === "string") {
      return isLeast ? "" : this.pool.text(others.flatMap(({ atom }) => (typeof atom === "string" ? [atom] : [])));
    }
    if (kind === "date") return isLeast ? Date.UTC(2024, 0, 1) : this.pool.time();
    if (kind !== "number" && kind !== "bigint") return undefined;
    const sizeOf = (each: Value): number[] =>
      each.type.kind === "number"
        ? [Number(each.atom)]
        : each.type.kind === "array"
        ? [each.items.length]
        : typeof each.atom === "string"
        ? [each.atom.length]
        : [];
    const number = isLeast ? 0 : this.pool.number(others.flatMap(sizeOf));
    return kind === "bigint" || text === "integer" ? Math.trunc(number) + 0 : number;
  }

  #itemType(list: Type): Type {
    if (list.of.length < 2) return list.of[0];
    const entry = this.#entries.get(list) ?? type("tuple", "", ...list.of);
    this.#entries.set(list, entry);
    return entry;
  }

  /** Returns the name of the first type inside it that can neither be generated nor left out. */
  #obstacle(declared: Type): string {
    const known = this.#obstacles.get(declared);
    if (known !== undefined) return known;
    this.#obstacles.set(declared, "");
    const { kind, text, of } = declared;
    const inner = (kind === "named" ? [this.#signature.definitions[text]] : of).map((each) => this.#obstacle(each));
    const isAvoidable = kind === "optional" || (kind === "union" && inner.some((each) => !each));
    const found = kind === "unsupported"
      ? text
      : kind === "union" && !of.length
      ? "never"
      : isAvoidable
      ? ""
      : (inner.find(Boolean) ?? "");
    this.#obstacles.set(declared, found);
    return found;
  }
}
