// Represents an input as a tree that prints as source.
// The same text is varied, shrunk, signed, replayed and put in a test.

import type { Type } from "./messages.js";

export interface Value {
  /** The type that is declared for this place. */
  readonly declared: Type;
  /** The type of this value, which is never a union, an optional or a named type. */
  readonly type: Type;
  readonly atom?: number | string;
  readonly items: readonly Value[];
}

export function type(kind: string, text = "", ...of: Type[]): Type {
  return { kind, text, of, keys: [] };
}

export const ABSENT = type("literal", "undefined");
export const NUMBER = type("number");
export const STRING = type("string");
/** The kinds whose items can be added and dropped. */
export const LISTS = ["array", "set", "map", "record"];

export function sourceOf({ type, atom, items }: Value): string {
  const parts = items.map(sourceOf);
  const given = (): string => parts.slice(0, items.findLastIndex((each) => each.type !== ABSENT) + 1).join(", ");
  const fields = (pairs: string[]): string => (pairs.length ? `{ ${pairs.join(", ")} }` : "{}");
  switch (type.kind) {
    case "number":
      return String(atom);
    case "bigint":
      return `${BigInt(atom ?? 0)}n`;
    case "string":
      return JSON.stringify(atom);
    case "template":
      return `[${parts.join(", ")}].join("")`;
    case "array":
    case "tuple":
      return `[${given()}]`;
    case "set":
    case "map":
      return `new ${type.kind === "set" ? "Set" : "Map"}(${parts.length ? `[${parts.join(", ")}]` : ""})`;
    case "record":
      return fields(
        [...new Map(items.map(({ items: [key, value] }) => [keyOf(sourceOf(key)), sourceOf(value)]))].map((pair) =>
          pair.join(": ")
        ),
      );
    case "object":
      return fields(
        type.keys.flatMap((
          key,
          at,
        ) => (items[at].type === ABSENT ? [] : [`${keyOf(JSON.stringify(key))}: ${parts[at]}`])),
      );
    case "promise":
      return `Promise.resolve(${parts[0]})`;
    case "function":
      return `() => ${parts[0].startsWith("{") ? `(${parts[0]})` : parts[0]}`;
    case "instance":
      return `${type.keys.includes("call") ? "" : "new "}${type.text}(${given()})`;
    case "date":
      return `new Date(${JSON.stringify(new Date(Number(atom)).toISOString())})`;
    case "call":
      return `it.${type.text}(${given()})`;
    case "used":
      return items[1].items.length
        ? `((it) => (${items[1].items.map(sourceOf).join(", ")}, it))(${parts[0]})`
        : parts[0];
    default:
      return type.text;
  }
}

function keyOf(source: string): string {
  if (/^"(?!__proto__)[A-Za-z_$][\w$]*"$/.test(source)) return source.slice(1, -1);
  return /^"(?!__proto__)|^\d+$/.test(source) ? source : `[${source}]`;
}

/** Returns every part of a value, outermost first. */
export function partsOf(value: Value): Value[] {
  return [value, ...value.items.flatMap(partsOf)];
}

/** Replaces the part at this position of `partsOf`. Equal parts may be one object, so identity would not do. */
export function replaced(root: Value, position: number, by: Value): Value {
  let count = 0;
  const visit = (value: Value): Value => {
    if (count > position) return value;
    return count++ === position ? by : { ...value, items: value.items.map(visit) };
  };
  return visit(root);
}

/** Changes each part, innermost first. */
export function mapped(value: Value, change: (part: Value) => Value): Value {
  return change({ ...value, items: value.items.map((each) => mapped(each, change)) });
}
