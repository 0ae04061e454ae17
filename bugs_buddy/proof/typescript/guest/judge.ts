// Calls the function on one input, and applies the oracles to what it does.

import { restart, secondsWaited } from "./determinism.js";
import * as falseAlarms from "./false_alarms.js";
import type { Case, InputSources, Type } from "./messages.js";
import { located, Meter, OverBudget } from "./meter.js";
import { described, leaves, nameOf, shown, snapshot } from "./snapshot.js";
import { type Condition, MOST_ITEMS_READ, type Subject, TruncatedResult, Unsettled, type Values } from "./subject.js";

export type Kind = "invalid" | "passed" | "refused" | "unchecked" | "denied" | "too_long" | "doubtful" | "failed";
export const FINISHES = "it finishes";
export const FINITE = "finite inputs give a finite result";
export const SAFE = "safe integers give a safe integer";
/** JavaScript runs this many steps for the cost of one line of Python, in which budgets are given. */
export const STEPS_PER_LINE = 10;
const LARGEST_ORDINARY = 10_000; // Overflow from numbers no larger is the function's doing, and not the input's.
const SECONDS_PER_CALL = 0.5;

export interface Verdict {
  kind: Kind;
  oracle?: string;
  violated?: string;
  observed?: string;
  doubt?: string;
  result?: unknown;
  raised?: string;
  raisedAt?: [string, number];
  /** How many times the call had to be made. */
  calls?: number;
  isPending?: boolean;
  onPurpose?: boolean;
  meter: Meter;
}

type Finding = Omit<Verdict, "meter">;

export function isAcceptable({ kind }: Verdict): boolean {
  return kind === "passed" || kind === "refused";
}

/** Returns a key that is equal for two calls with the same outcome. */
export function outcomeOf({ raised, result }: Verdict): string {
  return raised ?? JSON.stringify(snapshot(result, true));
}

export class Judge {
  /** For each precondition, the error that it threw, or "" once it has been evaluated without one. */
  readonly illTyped = new Map<string, string>();
  seconds = SECONDS_PER_CALL;
  readonly #preconditions: [string, Condition][];
  readonly #postconditions: [string, Condition][];

  constructor(readonly subject: Subject) {
    this.#preconditions = subject.target.preconditions.map((text) => [text, subject.condition(text, false)]);
    this.#postconditions = subject.target.postconditions.map((text) => [text, subject.condition(text, true)]);
  }

  /** Returns the first precondition that an input does not meet, and those after it. */
  unmet(inputs: InputSources, mostSteps: number): string[] {
    Meter.current = new Meter(mostSteps, this.seconds);
    try {
      return this.#unmet(this.subject.builderOf(inputs)());
    } catch {
      return this.subject.target.preconditions;
    } finally {
      Meter.current = null;
    }
  }

  async judge({ inputs, guessed }: Case, mostSteps: number, turn = 0): Promise<Verdict> {
    const meter = new Meter(mostSteps, this.seconds);
    restart(turn);
    try {
      return { ...(await this.#judge(inputs, meter, guessed ?? false)), meter };
    } finally {
      Meter.current = null;
    }
  }

  /** Repeats a call to check that it is deterministic. This also catches one that fails only the second time. */
  async repeated(input: Case, first: Verdict): Promise<Verdict> {
    if (first.kind !== "passed" || this.subject.target.repeats < 2) return first;
    const [outcome, observed] = [outcomeOf(first), shown(first.result)];
    for (let turn = 1; turn < this.subject.target.repeats; turn++) {
      const again = await this.judge(input, first.meter.mostSteps, turn);
      const calls = turn + 1;
      if (again.kind === "failed") {
        return { ...again, observed: `${again.observed}, on call ${calls} with this input`, calls };
      }
      if (again.kind !== "passed" || outcomeOf(again) === outcome) continue;
      if (falseAlarms.isMeantToVary(this.subject)) break;
      const violated = "the same input gives the same result";
      const both = `returned ${observed}, and on call ${calls} ${shown(again.result)}`;
      const failed = this.#failed("determinism", violated, both, [undefined], first.meter);
      return { ...failed, meter: first.meter, calls };
    }
    return first;
  }

  async afterEarlierCalls(input: Case, mostSteps: number, repeat: boolean): Promise<Verdict> {
    for (const inputs of input.earlier ?? []) await this.judge({ inputs }, mostSteps);
    const verdict = await this.judge(input, mostSteps);
    return repeat ? this.repeated(input, verdict) : verdict;
  }

  #unmet(values: Values): string[] {
    const isMet = ([text, holds]: [string, Condition]): unknown => {
      try {
        const verdict = holds(values);
        this.illTyped.set(text, "");
        return verdict;
      } catch (error) {
        if (!this.illTyped.has(text) && !(error instanceof OverBudget)) this.illTyped.set(text, described(error));
        return false;
      }
    };
    const first = this.#preconditions.findIndex((each) => !isMet(each));
    return first < 0 ? [] : this.subject.target.preconditions.slice(first);
  }

  async #judge(inputs: InputSources, meter: Meter, guessed: boolean): Promise<Finding> {
    const { subject } = this;
    let before: Values, given: Values, result: unknown;
    Meter.current = meter.setup = new Meter(10 * meter.mostSteps, this.seconds);
    try {
      const make = subject.builderOf(inputs);
      [before, given] = [make(), make()];
      const [violated] = this.#unmet(before);
      if (violated) return { kind: "invalid", violated };
    } catch (error) {
      return { kind: "invalid", observed: described(error) };
    }
    Meter.current = meter;
    try {
      result = subject.call(given, this.seconds);
      if (result instanceof Promise) result = await result;
      if (meter.spent) throw new OverBudget();
    } catch (error) {
      if (meter.spent || error instanceof OverBudget) {
        return { kind: "too_long", oracle: "timeout", violated: FINISHES, isPending: error instanceof Unsettled };
      }
      const raisedAt = meter.count ? located(meter.last) : undefined;
      return { ...this.#judgeError(error, before, meter, guessed), raised: nameOf(error), raisedAt };
    }
    Meter.current = new Meter(10 * meter.mostSteps, this.seconds);
    if (result instanceof TruncatedResult) {
      return { kind: "unchecked", observed: `Only the first ${MOST_ITEMS_READ} items of a result are read.` };
    }
    if (secondsWaited() > (subject.target.seconds || Infinity) && !falseAlarms.isMeantToWait(subject)) {
      return this.#failed("timeout", FINISHES, `waited for ${Math.round(secondsWaited())} s`, before, meter);
    }
    return {
      ...(this.#overflow(result, before, meter, guessed) ?? this.#judgeResult(result, before, meter, guessed)),
      result,
    };
  }

  #failed(oracle: string, violated: string, observed: string, given: Values, meter: Meter, error?: unknown): Finding {
    const doubt = this.subject.isUnspecified
      ? falseAlarms.possibleMisuse(this.subject, oracle, given, meter, error)
      : "";
    return { kind: doubt ? "doubtful" : "failed", oracle, violated, observed, doubt };
  }

  #judgeResult(result: unknown, before: Values, meter: Meter, guessed: boolean): Finding {
    let unchecked: Finding | undefined;
    for (const [violated, holds] of this.#postconditions) {
      try {
        if (!holds(before, result)) {
          return { kind: "failed", oracle: "postcondition", violated, observed: `returned ${shown(result)}` };
        }
      } catch (error) {
        const isSlow = error instanceof OverBudget;
        unchecked ??= isSlow
          ? { kind: "unchecked", observed: "A postcondition took too long on some inputs." }
          : { kind: "unchecked", violated, observed: described(error) };
      }
    }
    if (result === undefined && !guessed && isAlwaysDefined(this.subject.callee.signature.returns)) {
      return this.#failed(
        "postcondition",
        "result !== undefined",
        "returned undefined, against its type",
        before,
        meter,
      );
    }
    return unchecked ?? { kind: "passed" };
  }

  #overflow(result: unknown, before: Values, meter: Meter, guessed: boolean): Finding | undefined {
    const { target, isUnspecified, isInferred } = this.subject;
    const isUnsafe = (each: unknown): each is number =>
      typeof each === "number" && !(Math.abs(each) <= Number.MAX_SAFE_INTEGER);
    const wrong = target.detect_overflow ? leaves(result).find(isUnsafe) : undefined;
    if (wrong === undefined) return;
    const parts = leaves(before);
    const numbers = parts.filter((each) => typeof each === "number");
    if (!numbers.every(Number.isFinite) || falseAlarms.isMeantToBeInfinite(this.subject, meter)) return;
    if (Number.isFinite(wrong) && (!numbers.length || !numbers.every(Number.isInteger))) return;
    // Where postconditions say what is wanted, they decide what an enormous input may give.
    const largest = target.preconditions.length && !target.postconditions.length ? 2 ** 53 : LARGEST_ORDINARY;
    const isEnormous = numbers.some((each) => Math.abs(each) >= largest) ||
      parts.some((each) => typeof each === "string" && /Infinity|\de\d|\d{15}/.test(each));
    const isTypeInDoubt = guessed &&
      (isUnspecified
        ? !isInferred || numbers.length < leaves(before.slice(1)).length
        : parts.some((each) => typeof each !== "number" && each !== undefined));
    if (isEnormous || isTypeInDoubt) {
      // It is no proof, but nor is it behaviour that a patch must keep.
      return target.postconditions.length || Number.isFinite(wrong) ? undefined : { kind: "unchecked" };
    }
    return this.#failed("overflow", Number.isFinite(wrong) ? SAFE : FINITE, `returned ${shown(result)}`, before, meter);
  }

  #judgeError(error: unknown, before: Values, meter: Meter, guessed: boolean): Finding {
    const { target } = this.subject;
    const [observed, violated, names] = [
      `threw ${described(error)}`,
      `does not throw ${nameOf(error)}`,
      classesOf(error),
    ];
    const onPurpose = falseAlarms.isOnPurpose(error);
    if (names.some((name) => target.raises.includes(name))) return { kind: "refused", observed };
    if (falseAlarms.isDenied(error)) return { kind: "denied", observed: described(error) };
    if (falseAlarms.isOutOfResources(error)) {
      return { kind: "too_long", oracle: target.detect_crashes ? "crash" : "", violated, observed };
    }
    if (guessed && falseAlarms.mayBeOfAWrongType(error) && !target.preconditions.length) {
      return { kind: "invalid", observed: described(error) };
    }
    if (guessed && error instanceof TypeError && /is not (a function|iterable)/.test(error.message)) {
      return { kind: "invalid", observed: described(error) };
    }
    const isRefusal = !target.preconditions.length && (onPurpose || falseAlarms.isDocumented(this.subject, names));
    if (isRefusal || !target.detect_crashes) return { kind: "refused", observed };
    return { ...this.#failed("crash", violated, observed, before, meter, error), onPurpose };
  }
}

export function classesOf(error: unknown): string[] {
  const names = [nameOf(error)];
  for (let each = error; each instanceof Error; each = Object.getPrototypeOf(each) as unknown) {
    names.push(each.constructor.name);
  }
  return error instanceof Error ? [...names, "Error"] : names;
}

function isAlwaysDefined({ kind, text, of }: Type): boolean {
  if (kind === "union") return of.length > 0 && of.every(isAlwaysDefined);
  if (kind === "literal") return text !== "undefined" && text !== "null";
  return ["number", "bigint", "string", "array", "tuple", "object", "instance", "map", "set", "record"].includes(kind);
}
