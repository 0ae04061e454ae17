// Suggests postconditions, by the PROBE loop: it guesses properties, keeps those that hold, and strengthens any that
// a wrong variant of the function satisfies too.

import { realNow } from "./determinism.js";
import { Judge, outcomeOf, STEPS_PER_LINE } from "./judge.js";
import type { Budget, Case, Request, Suggestion, Variant } from "./messages.js";
import { judgeOf } from "./screen.js";
import { Subject, type Values } from "./subject.js";

const FEWEST_INPUTS = 12;
const MOST_INPUTS_PER_VARIANT = 40;
const MOST_SUGGESTED = 3;
const LONGEST = 4; // More parts than this, and nobody would read it.

type Call = [given: Values, result: unknown];

interface Probing extends Request {
  variants: Variant[];
  passing: Case[];
  budget: Budget;
  most_properties: number;
  most_rounds: number;
}

export async function properties(request: Probing): Promise<Suggestion[]> {
  const subject = await Subject.load(request);
  const original = new Judge(subject);
  const [deadline, mostSteps] = [
    realNow() + 1000 * request.budget.seconds,
    STEPS_PER_LINE * request.budget.lines_an_input,
  ];
  const calls: { input: Case; call: Call; outcome: string }[] = [];
  for (const input of request.passing) {
    const verdict = await original.judge(input, mostSteps);
    if (verdict.kind === "passed") {
      calls.push({ input, call: [subject.builderOf(input.inputs)(), verdict.result], outcome: outcomeOf(verdict) });
    }
  }
  if (calls.length < FEWEST_INPUTS) return [];
  const names = subject.callee.signature.parameters.map((each) => each.name);
  const holding = proposed(names, calls[0].call)
    .slice(0, request.most_properties)
    .map((text) => ({ text, holds: checker(subject, text), caught: new Set<number>() }))
    .filter(({ holds }) => calls.every(({ call }) => holds(call)));
  let wrong = 0;
  for (const variant of holding.length ? request.variants : []) {
    const judge = realNow() < deadline ? await judgeOf(subject, variant) : undefined;
    const changed: Call[] = [];
    for (const { input, call, outcome } of judge ? calls.slice(0, MOST_INPUTS_PER_VARIANT) : []) {
      const verdict = await judge?.judge(input, mostSteps);
      if (verdict?.kind === "too_long") break;
      if (verdict?.kind === "passed" && outcomeOf(verdict) !== outcome) changed.push([call[0], verdict.result]);
    }
    if (changed.length) wrong++;
    for (const { holds, caught } of holding) if (!changed.every(holds)) caught.add(wrong);
  }
  const suggestions = holding.flatMap((first) => {
    const [parts, caught] = [[first.text], new Set(first.caught)];
    while (parts.length <= request.most_rounds && parts.length < LONGEST) {
      const gain = (each: typeof first): number => [...each.caught].filter((variant) => !caught.has(variant)).length;
      const best = holding.reduce((one, other) => (gain(other) > gain(one) ? other : one));
      if (!gain(best)) break;
      parts.push(best.text);
      for (const variant of best.caught) caught.add(variant);
    }
    return first.caught.size
      ? [{ condition: parts.join(" && "), catches: caught.size, variants: wrong }]
      : [];
  });
  suggestions.sort((a, b) => b.catches - a.catches || a.condition.length - b.condition.length);
  return suggestions.filter((each, at) => each.catches !== suggestions[at - 1]?.catches).slice(0, MOST_SUGGESTED);
}

function checker(subject: Subject, text: string): (call: Call) => boolean {
  const condition = subject.condition(text, true);
  return (call) => {
    try {
      return Boolean(condition(...call));
    } catch {
      return false;
    }
  };
}

function proposed(names: string[], [[, ...given], result]: Call): string[] {
  const hasLength = (value: unknown): boolean => typeof value === "string" || Array.isArray(value);
  const sizeOf = (
    name: string,
    value: unknown,
  ): string[] => (typeof value === "number" ? [name] : hasLength(value) ? [`${name}.length`] : []);
  const sizes = names.flatMap((name, at) => sizeOf(name, given[at]));
  const lists = names.filter((_, at) => hasLength(given[at]));
  const fields = hasLength(result)
    ? []
    : Object.entries(Object(result) as object).filter(([key]) => /^[a-z]\w*$/i.test(key));
  const measures = [...sizeOf("result", result), ...fields.flatMap(([key, value]) => sizeOf(`result.${key}`, value))];
  const found = measures.flatMap((measure) => [
    ...sizes.flatMap((size) => ["===", "<=", ">="].map((relation) => `${measure} ${relation} ${size}`)),
    ...(measure.endsWith(".length") ? [] : [`${measure} >= 0`, `Number.isInteger(${measure})`]),
    `${measure} > 0`,
  ]);
  if (Array.isArray(result)) {
    found.push("result.every((each, at) => !at || result[at - 1] <= each)", "new Set(result).size === result.length");
    found.push(...lists.map((name) => `result.every((each) => ${name}.includes(each))`));
  }
  if (typeof result === "string") found.push("result === result.trim()", "result === result.toLowerCase()");
  return [...found, ...lists.map((name) => `${name}.includes(result)`)];
}
