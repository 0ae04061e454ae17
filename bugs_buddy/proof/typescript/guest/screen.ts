// Tries many candidate patches on the inputs that are already known. This ranks them, and proves nothing.

import { realNow } from "./determinism.js";
import { isAcceptable, Judge, outcomeOf, STEPS_PER_LINE, type Verdict } from "./judge.js";
import type { Budget, Case, Request, Screened, Variant } from "./messages.js";
import { trialOf } from "./reports.js";
import { Subject } from "./subject.js";

const SLOWER = 3; // How many times the search's steps a patch may take.
const MOST_STEPS_LOADING = 2_000_000;
const SECONDS_PER_CALL = 0.1;

interface Screening extends Request {
  variants: Variant[];
  failing: Case[];
  passing: Case[];
  budget: Budget;
  stateful: boolean;
  /** The host has an oracle of its own to ask. */
  observe: boolean;
}

export async function judgeOf(original: Subject, variant: Variant): Promise<Judge | undefined> {
  if (variant.code === null) return;
  try {
    const judge = new Judge(
      await Subject.load(original.request, original.loader.with(variant), MOST_STEPS_LOADING),
    );
    judge.seconds = SECONDS_PER_CALL;
    return judge;
  } catch {
    return undefined;
  }
}

/** Returns a result for each variant, until the budget ends. */
export async function screen(request: Screening): Promise<Screened[]> {
  const { budget, failing, stateful } = request;
  const original = new Judge(await Subject.load(request));
  const deadline = realNow() + 1000 * (budget.seconds || Infinity);
  const mostSteps = SLOWER * STEPS_PER_LINE * budget.lines_an_input;
  const passing: [Case, string][] = [];
  for (const input of request.passing) {
    const verdict = await original.judge(input, mostSteps);
    if (isAcceptable(verdict)) passing.push([input, outcomeOf(verdict)]);
  }

  async function screened(judge: Judge): Promise<Screened> {
    const { subject } = judge;
    const told = ({ inputs }: Case, { observed }: Verdict): string =>
      `${subject.callText(inputs)} ${observed ?? "did not finish"}`;
    const trials = [];
    for (const [cured, input] of failing.entries()) {
      const verdict = await judge.afterEarlierCalls(input, mostSteps, stateful);
      // A repaired method leaves its object in another state, from which a later call may no longer be fair.
      if (cured && verdict.kind === "invalid" && !verdict.meter.count) continue;
      const isAllowed = verdict.kind === "refused" && subject.target.raises.includes(verdict.raised ?? "");
      if (verdict.kind !== "passed" && !isAllowed) return { cured, broke: told(input, verdict) };
      if (request.observe) trials.push(trialOf(subject, input, verdict, false));
    }
    let changed = 0;
    for (const [input, outcome] of passing) {
      const verdict = await judge.judge(input, mostSteps);
      if (!isAcceptable(verdict) && verdict.meter.count) return { cured: failing.length, broke: told(input, verdict) };
      if (outcomeOf(verdict) !== outcome) changed++;
    }
    return { cured: failing.length, changed, trials };
  }

  const results = [];
  for (const variant of request.variants) {
    if (realNow() > deadline) break;
    const judge = await judgeOf(original.subject, variant);
    results.push(judge ? await screened(judge) : { cured: 0, broke: "it does not compile" });
  }
  return results;
}
