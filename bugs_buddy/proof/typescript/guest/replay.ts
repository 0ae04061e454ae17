// Runs the jobs that replay known inputs in a fresh process.

import { restart } from "./determinism.js";
import { isAcceptable, Judge, STEPS_PER_LINE } from "./judge.js";
import type { Budget, Case, Findings, InputSources, Request } from "./messages.js";
import { Meter } from "./meter.js";
import { failureOf, trialOf } from "./reports.js";
import { HANG_FACTOR } from "./search.js";
import { nameOf, snapshot } from "./snapshot.js";
import { Subject } from "./subject.js";

const MOST_STEPS = HANG_FACTOR * STEPS_PER_LINE * 10_000;

/** Judges one case again. With `dry`, it calls nothing and only describes the case, which may end the process. */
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
  if (!isAcceptable(verdict)) return {};
  return {
    trials: [trialOf(subject, input, verdict, false)],
    described: failureOf(subject, input, verdict),
    valid_inputs: 1,
  };
}

/** Says of each input whether it passes, until the budget ends. */
export async function passes(request: Request & { cases: Case[]; budget: Budget }): Promise<boolean[]> {
  const judge = new Judge(await Subject.load(request));
  const results = [];
  let linesLeft = request.budget.lines;
  for (const input of request.cases) {
    if (linesLeft <= 0) break;
    const verdict = await judge.afterEarlierCalls(input, STEPS_PER_LINE * request.budget.lines_an_input, false);
    linesLeft -= verdict.isPending ? request.budget.lines / 8 : verdict.meter.count / STEPS_PER_LINE;
    results.push(isAcceptable(verdict));
  }
  return results;
}

/** Runs each trial's script, which builds the input and, if it has a third step, makes the call. */
export async function replay(request: Request & { scripts: string[][]; seed: number }): Promise<object[]> {
  const subject = await Subject.load(request);
  const results = [];
  for (const [, inputs, isCalled] of request.scripts) {
    const steps: unknown[] = [];
    restart(request.seed);
    Meter.current = new Meter(MOST_STEPS, 1);
    try {
      const values = subject.builderOf(JSON.parse(inputs) as InputSources)();
      steps.push(snapshot(values));
      if (isCalled) steps.push(snapshot(await subject.call(values, 1)), snapshot(values));
    } catch (error) {
      steps.push(["raised", nameOf(error)]);
    }
    results.push({ steps, printed: [], state: {} });
  }
  return results;
}
