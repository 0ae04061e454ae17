// The jobs that replay known cases in a fresh process.

import { restart } from "./chance.js";
import { failureOf, trialOf } from "./describing.js";
import { isFine, Judge, STEPS_A_LINE } from "./judge.js";
import type { Budget, Case, Findings, Request, Texts } from "./messages.js";
import { Meter } from "./meter.js";
import { nameOf, plain } from "./plain.js";
import { PATIENCE } from "./search.js";
import { Subject } from "./subject.js";

const MOST_STEPS = PATIENCE * STEPS_A_LINE * 10_000;

/** With `dry`, nothing is called: it only describes a case that ends the process. */
export async function searchAgain(request: Request & { case: Case; dry?: boolean }): Promise<Findings> {
  const judge = new Judge(await Subject.load(request));
  const [subject, input, { seconds }] = [judge.subject, request.case, request.target];
  if (request.dry) return { failure: failureOf(subject, input, { kind: "failed", meter: new Meter(0) }) };
  let verdict = await judge.afterEarlierCalls(input, MOST_STEPS, true);
  if (verdict.kind === "too_long" && verdict.oracle === "timeout") {
    judge.seconds = seconds;
    verdict = await judge.judge(input, Infinity);
    const state = verdict.isPending ? "pending" : "running";
    const observed = verdict.meter.spent === "memory" ? "ran out of memory" : `was still ${state} after ${seconds} s`;
    if (verdict.kind === "too_long") verdict = { observed, ...verdict };
  }
  if (verdict.kind === "failed" || (verdict.kind === "too_long" && verdict.oracle)) {
    return { failure: failureOf(subject, input, verdict), valid_inputs: 1 };
  }
  if (!isFine(verdict)) return {};
  return {
    trials: [trialOf(subject, input, verdict, false)],
    described: failureOf(subject, input, verdict),
    valid_inputs: 1,
  };
}

/** Which inputs pass, until the budget ends. */
export async function passes(request: Request & { cases: Case[]; budget: Budget }): Promise<boolean[]> {
  const judge = new Judge(await Subject.load(request));
  const results = [];
  let linesLeft = request.budget.lines;
  for (const input of request.cases) {
    if (linesLeft <= 0) break;
    const verdict = await judge.afterEarlierCalls(input, STEPS_A_LINE * request.budget.lines_an_input, false);
    linesLeft -= verdict.isPending ? request.budget.lines / 8 : verdict.meter.count / STEPS_A_LINE;
    results.push(isFine(verdict));
  }
  return results;
}

/** What each trial's script does: builds the input, and if it has a third step, makes the call. */
export async function replay(request: Request & { scripts: string[][]; seed: number }): Promise<object[]> {
  const subject = await Subject.load(request);
  const results = [];
  for (const [, inputs, isCalled] of request.scripts) {
    const steps: unknown[] = [];
    restart(request.seed);
    Meter.current = new Meter(MOST_STEPS, 1);
    try {
      const values = subject.maker(JSON.parse(inputs) as Texts)();
      steps.push(plain(values));
      if (isCalled) steps.push(plain(await subject.call(values, 1)), plain(values));
    } catch (error) {
      steps.push(["raised", nameOf(error)]);
    }
    results.push({ steps, printed: [], state: {} });
  }
  return results;
}
