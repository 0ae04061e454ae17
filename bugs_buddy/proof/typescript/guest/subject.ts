// Loads the function under test, calls it, and evaluates inputs and conditions in the scope of its module.

import { isDeepStrictEqual } from "node:util";
import { fireNextTimer, realImmediate, realNow, realTimeout, restart } from "./determinism.js";
import { Loader } from "./loader.js";
import { type Callee, type InputSources, type Request, RequestError, type Target, type Type } from "./messages.js";
import { Meter, OverBudget } from "./meter.js";
import { described } from "./snapshot.js";

export const RECEIVER = "this";
export const MOST_ITEMS_READ = 1000;
const MOST_SECONDS_LOADING = 10;
const MOST_TIMERS = 10_000;

/** The receiver, and then the arguments. */
export type Values = [receiver: unknown, ...given: unknown[]];
export type Condition = (values: Values, result?: unknown) => unknown;

/** A promise that nothing is going to settle. */
export class Unsettled extends OverBudget {}

export class Subject {
  readonly target: Target;
  readonly callee: Callee;
  /** The user has given no conditions, expected errors or parameter types. */
  readonly isUnspecified: boolean;
  /** Its file declares no types, so what a receiver is given can only be a guess. */
  readonly isUntyped: boolean;
  /** Every parameter has a whole type, if only from how it is used. */
  readonly isInferred: boolean;
  readonly #member: string;
  readonly #evaluate: (code: string) => unknown;
  readonly #call: (...values: Values) => unknown;

  static async load(request: Request, loader = new Loader(request), mostSteps = Infinity): Promise<Subject> {
    const { path, name } = request.target;
    restart(0);
    Meter.current = new Meter(mostSteps, MOST_SECONDS_LOADING);
    try {
      await settled(loader.import(path), MOST_SECONDS_LOADING);
      for (const [home] of Object.values(request.callee.signature.names)) await settled(loader.import(home), 1);
      return new Subject(request, loader);
    } catch (error) {
      const reason = error instanceof OverBudget ? "Its top-level code does not finish." : described(error);
      throw new RequestError(`${path} cannot be imported, so ${name} cannot be called. ${reason}`);
    } finally {
      Meter.current = null;
    }
  }

  private constructor(
    readonly request: Request,
    readonly loader: Loader,
  ) {
    const { target, callee } = request;
    [this.target, this.callee] = [target, callee];
    const stated = [target.preconditions, target.postconditions, target.raises, Object.keys(target.parameters)];
    this.isUnspecified = !stated.flat().length;
    this.isUntyped = !/\.[cm]?tsx?$/.test(target.path) && !request.modules[target.path].text.includes("@param");
    const isKnown = ({ kind, of }: Type): boolean => kind !== "untyped" && kind !== "any" && of.every(isKnown);
    this.isInferred = !callee.signature.receiver && callee.signature.parameters.every((each) => isKnown(each.type));
    this.#member = target.name.split(".").at(-1) ?? "";
    const foreign = Object.entries(callee.signature.names);
    const names = foreign.map(([, [path, name]]) => loader.evaluate(path, name));
    const scope = `(${["deepEqual", ...foreign.map(([alias]) => alias)].join()}) => (__code) => eval(__code)`;
    const open = loader.evaluate(target.path, scope) as (...given: unknown[]) => (code: string) => unknown;
    this.#evaluate = open(isDeepStrictEqual, ...names);
    this.#call = this.#evaluate(
      `(__it, ...__given) => ${this.#calling(callee.reach ?? "", "__it", "...__given")}`,
    ) as () => unknown;
  }

  /** Returns the value of a name in the function's module. */
  valueOf(name: string): unknown {
    try {
      return this.#evaluate(name);
    } catch {
      return undefined;
    }
  }

  /** Returns a function that builds the input's values afresh on each call. */
  builderOf(inputs: InputSources): () => Values {
    return this.#evaluate(`() => [${inputs[RECEIVER] ?? "undefined"}, ${this.#arguments(inputs)}]`) as () => Values;
  }

  /** The parameters as a condition sees them: with their defaults, and with the names in their patterns. */
  get bindings(): string[] {
    return this.callee.signature.parameters.map(
      (each) => `${each.is_rest ? "..." : ""}${each.name}${each.default && ` = ${each.default}`}`,
    );
  }

  get patterns(): string[] {
    return this.callee.signature.parameters.flatMap((
      each,
    ) => (each.pattern ? [`var ${each.pattern} = ${each.name} ?? {};`] : []));
  }

  condition(text: string, afterTheCall: boolean): Condition {
    const test = `(${afterTheCall ? "result" : ""}) => (${text}\n)`;
    try {
      const open = this.#evaluate(`(function (${this.bindings.join()}) { ${this.patterns.join("")} return ${test} })`);
      return ([receiver, ...given], result) =>
        (Reflect.apply(open as () => unknown, receiver, given) as (it: unknown) => unknown)(result);
    } catch (error) {
      throw new RequestError(`The condition \`${text}\` is not a JavaScript expression. ${described(error)}`);
    }
  }

  /** Calls the function. A promise is waited for, and an iterator is read into an array. */
  call(values: Values, seconds: number): unknown {
    const result = this.#call(...values);
    return isThenable(result) || isIterator(result) ? settled(read(result), seconds) : result;
  }

  callText(inputs: InputSources, receiver = inputs[RECEIVER], given = this.#arguments(inputs)): string {
    return this.#calling(this.target.name.replace(/\.constructor$/, ""), receiver, given);
  }

  #calling(callee: string, receiver: string, given: string): string {
    return {
      function: `${callee}(${given})`,
      constant: callee,
      constructor: `new ${callee}(${given})`,
      method: `${receiver}.${this.#member}(${given})`,
      borrowed: `${callee}.call(${[receiver, given].filter(Boolean).join(", ")})`,
      getter: `${receiver}.${this.#member}`,
    }[this.callee.form];
  }

  #arguments(inputs: InputSources): string {
    const texts = this.callee.signature.parameters.map(({ name, is_rest }) =>
      Object.hasOwn(inputs, name) ? (is_rest ? `...${inputs[name]}` : inputs[name]) : ""
    );
    while (texts.at(-1) === "") texts.pop();
    return texts.map((each) => each || "undefined").join(", ");
  }
}

function isThenable(value: unknown): boolean {
  return typeof (value as PromiseLike<unknown> | null)?.then === "function";
}

function isIterator(value: unknown): value is AsyncIterable<unknown> {
  const isIterable = Symbol.iterator in Object(value) || Symbol.asyncIterator in Object(value);
  return isIterable && typeof (value as Iterator<unknown>).next === "function";
}

export class TruncatedResult extends Array<unknown> {}

async function read(pending: unknown): Promise<unknown> {
  const result = await pending;
  if (!isIterator(result)) return result;
  const items = [];
  for await (const each of result) if (items.push(each) === MOST_ITEMS_READ) return new TruncatedResult();
  return items;
}

/** Awaits a promise, firing timers at once. `seconds` limits the wait for real work, such as reading a file. */
export async function settled<T>(promise: Promise<T>, seconds: number): Promise<T> {
  const state = { isDone: false };
  const finish = (): void => void (state.isDone = true);
  promise.then(finish, finish);
  for (let turn = 0; turn < 20 && !state.isDone; turn++) await Promise.resolve();
  const deadline = realNow() + 1000 * seconds;
  for (let fired = 0; !state.isDone;) {
    await new Promise((resume) => realImmediate(resume));
    if (state.isDone) break;
    if (Meter.current?.spent) throw new OverBudget();
    if (fired > MOST_TIMERS || realNow() > deadline) throw new Unsettled();
    if (fireNextTimer()) fired++;
    else await new Promise((resume) => realTimeout(resume, 1));
  }
  return promise;
}
