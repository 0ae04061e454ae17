// Turns values into text for a person to read, and into plain data that can be compared.

import { inspect } from "node:util";

const DEEPEST = 8;
const MOST_PARTS = 5000;
/** Fields that differ from call to call by design. */
const VOLATILE_FIELD =
  /^_?(id|uuid|key|token|nonce|timestamp|time|date|created|updated)$|(Id|ID|_id|At|_at|Time|Date)$/;

/** A getter or a proxy may throw when it is looked at. That is no fault of the call that returned it. */
export function unlessItThrows<T>(look: () => T, otherwise: T): T {
  try {
    return look();
  } catch {
    return otherwise;
  }
}

export function shown(value: unknown, longest = 200): string {
  const options = { depth: 4, breakLength: Infinity, maxArrayLength: 30, maxStringLength: longest, compact: true };
  const write = (): string => (value instanceof Error ? described(value) : inspect(value, options));
  const text = unlessItThrows(write, "[unreadable]").replace(/\s*\n\s*/g, " ");
  return (text.length > longest ? `${text.slice(0, longest - 3)}...` : text).toWellFormed();
}

export function described(error: unknown): string {
  return error instanceof Error
    ? `${nameOf(error)}: ${error.message.split("\n")[0].slice(0, 200).toWellFormed()}`
    : shown(error);
}

export function nameOf(error: unknown): string {
  if (!(error instanceof Error)) return typeof error;
  return error.name === "Error" ? error.constructor.name || error.name : error.name;
}

export function snapshot(root: unknown, ignoresVolatile = false): unknown {
  let left = MOST_PARTS;
  const visit = (value: unknown, depth: number): unknown => {
    if (--left < 0 || depth > DEEPEST) return "...";
    if (typeof value === "number") return Number.isFinite(value) ? value + 0 : [String(value)];
    if (typeof value === "string") return value.slice(0, MOST_PARTS).toWellFormed();
    if (value === null || typeof value === "boolean") return value;
    if (typeof value === "bigint") return [`${value}n`];
    if (typeof value !== "object") return [typeof value];
    if (value instanceof Date) return ["Date", ignoresVolatile || String(value.getTime())];
    if (value instanceof RegExp || value instanceof URL || value instanceof URLSearchParams) return [String(value)];
    if (value instanceof Error) return ["Error", nameOf(value)];
    const inner = (each: unknown): unknown => unlessItThrows(() => visit(each, depth + 1), "...");
    const items = itemsOf(value);
    if (items) return ["items", items.length, items.slice(0, MOST_PARTS).map(inner)];
    const fields = Object.entries(value).filter(([key]) => !(ignoresVolatile && VOLATILE_FIELD.test(key)));
    return ["fields", fields.sort(([a], [b]) => (a < b ? -1 : 1)).map(([key, each]) => [inner(key), inner(each)])];
  };
  return unlessItThrows(() => visit(root, 0), "...");
}

/** Returns the numbers, strings and other primitives inside a value. */
export function leaves(root: unknown): unknown[] {
  const found: unknown[] = [];
  const pending = [root];
  for (let left = MOST_PARTS; pending.length && left > 0; left--) {
    const value = pending.pop();
    if (typeof value !== "object" || value === null) found.push(value);
    else pending.push(...unlessItThrows(() => itemsOf(value) ?? Object.values(value), []).slice(0, 500));
  }
  return found;
}

function itemsOf(value: object): unknown[] | undefined {
  if (Array.isArray(value)) return value as unknown[];
  const isListed = value instanceof Map || value instanceof Set || value instanceof Uint8Array;
  return isListed ? [...(value as Iterable<unknown>)] : undefined;
}
