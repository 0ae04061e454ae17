// Reports the outcome of a call, as a failure with its regression test or as a trial.

import { FINITE, SAFE, type Verdict } from "./judge.js";
import type { Case, Failure, Trial } from "./messages.js";
import { shown } from "./snapshot.js";
import { MOST_ITEMS_READ, RECEIVER, type Subject } from "./subject.js";

const LONGEST_RESULT = 4000;
const REPEATED_CALLS = 20;

export function failureOf(subject: Subject, input: Case, verdict: Verdict): Failure {
  const earlier = (input.earlier ?? []).map((each) => subject.callText(each));
  return {
    oracle: verdict.oracle ?? "",
    violated: verdict.violated ?? "",
    observed: verdict.observed ?? "",
    case: input,
    setup: earlier,
    call: subject.callText(input.inputs),
    test: [...earlier.map((each) => `await ${each};`), ...regressionTest(subject, input, verdict)],
    files: [...new Set([subject.target.path, ...Object.keys(verdict.meter.lines())])].sort(),
    raised_at: verdict.raisedAt ?? null,
    is_stateful: earlier.length > 0 || (verdict.calls ?? 1) > 1,
  };
}

export function trialOf(subject: Subject, input: Case, verdict: Verdict, failed: boolean): Trial {
  const { path, name, parameters } = subject.target;
  return {
    case: input,
    failed,
    lines: verdict.meter.lines(),
    call: subject.callText(input.inputs),
    script: [JSON.stringify({ path, name, parameters }), JSON.stringify(input.inputs), "call"],
    result: verdict.raised ? "" : shown(verdict.result, LONGEST_RESULT),
    raised: verdict.raised ?? "",
  };
}

/** Returns statements that fail for as long as the bug is there. They may use `assert` and `deepEqual`. */
function regressionTest(subject: Subject, { inputs }: Case, verdict: Verdict): string[] {
  const { postconditions, raises } = subject.target;
  const call = subject.callText(inputs);
  if (verdict.oracle === "determinism") {
    return [
      `const first = structuredClone(await ${call});`,
      `for (let turn = 0; turn < ${REPEATED_CALLS}; turn++) assert.deepEqual(structuredClone(await ${call}), first);`,
    ];
  }
  const isRead = /^[^({]*\*/.test(subject.callee.source);
  const calling = isRead
    ? ["result = [];", `for await (const each of ${call}) if (result.push(each) === ${MOST_ITEMS_READ}) break;`]
    : [`result = await ${call};`];
  let body = Array.from({ length: verdict.calls ?? 1 }, () => calling).flat();
  if (raises.length) {
    const allowed = `if (${
      JSON.stringify(raises)
    }.some((name) => [error?.name, error?.constructor?.name, "Error"].includes(name))) return;`;
    body = ["try {", ...body.map((each) => `  ${each}`), "} catch (error) {", `  ${allowed}`, "  throw error;", "}"];
  }
  const isBuiltIn = !postconditions.includes(verdict.violated ?? "");
  const checks = isBuiltIn && verdict.oracle === "postcondition" ? [`assert.ok(${verdict.violated});`] : [];
  if (verdict.violated === FINITE || verdict.violated === SAFE) {
    const check = 'typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER';
    checks.push(`JSON.stringify(result, (_, value) => (assert.ok(${check}, \`got \${value}\`), value));`);
  }
  if (postconditions.length) {
    const given = subject.callee.signature.parameters.map((
      { name, is_rest },
    ) => (is_rest ? `...${inputs[name] ?? "[]"}` : (inputs[name] ?? "undefined")));
    const assertions = postconditions.map((each) => `assert.ok(${each.trim()}${each.includes("//") ? "\n" : ""});`);
    checks.push(
      `(function (${subject.bindings.join(", ")}) {`,
      ...[...subject.patterns, ...assertions].map((each) => `  ${each}`),
    );
    checks.push(`}).call(${[inputs[RECEIVER] ?? "undefined", ...given].join(", ")});`);
  }
  return ["let result;", ...body, ...checks];
}
