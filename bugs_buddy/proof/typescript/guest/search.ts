// Searches for a failing input. Inputs that reach new code are varied further.

import { boundaryNear } from "./boundaries.js";
import { Random, realNow } from "./determinism.js";
import { isMeantToWait, linesRun, possibleMisuse } from "./false_alarms.js";
import { InputGenerator } from "./generate.js";
import { isAcceptable, Judge, type Kind, STEPS_PER_LINE, type Verdict } from "./judge.js";
import { type Budget, type Case, type Findings, type InputSources, type Request, RequestError } from "./messages.js";
import { ConstantPool } from "./mining.js";
import { towardPreconditions } from "./preconditions.js";
import { failureOf, trialOf } from "./reports.js";
import { type Attempt, shrunk } from "./shrink.js";
import { write } from "./streams.js";
import { RECEIVER, Subject } from "./subject.js";
import { partsOf, sourceOf, type Value } from "./values.js";

/** An input is stuck, and not just slow, if this many times the usual steps don't see it through. */
export const HANG_FACTOR = 50;
const MORE_INPUTS = 3; // They cost less than Python's, and no other engine follows.
const MOST_SHRINKS = 600;
const MOST_SHRINKS_OF_A_HANG = 120;
const MOST_HANGS_STUDIED = 4;
const INPUTS_AFTER_A_FAILURE = 400;
const INPUTS_REPEATED = 12;
const MOST_FAILING = 24;
const MOST_PASSING = 150;
const MOST_HISTORY = 2000;
// Sums of the first stay safe, and products don't. Products of the second stay exact, so postconditions are fair.
const LARGEST_FOR_OVERFLOW = 2 ** 32;
const LARGEST_FOR_POSTCONDITIONS = 10 ** 7;

type Judged = [input: Case, verdict: Verdict];

export async function search(request: Request & { budget: Budget; start: Case[] }): Promise<Findings> {
  if (request.callee.reach === null) {
    return {
      notes: ["It can't be called from outside: it is #private, or inside another function. Investigate a caller."],
    };
  }
  return new Search(new Judge(await Subject.load(request)), request.budget).run(request.start);
}

class Search {
  readonly #subject: Subject;
  readonly #random: Random;
  readonly #generator: InputGenerator;
  readonly #tried = new Set<string>();
  readonly #features = new Set<number>();
  readonly #history: InputSources[] = [];
  readonly #corpus: Value[] = [];
  readonly #tally = new Map<Kind, number>();
  readonly #first = new Map<Kind, [Value, Verdict]>();
  readonly #failing: Judged[] = [];
  readonly #mostSteps: number;
  #passing: Judged[] = [];
  #spare: Judged[] = [];
  #stepsLeft: number;
  #deadline: number;
  #hangsStudied = 0;
  #repeated = INPUTS_REPEATED;

  constructor(
    readonly judge: Judge,
    readonly budget: Budget,
  ) {
    const subject = (this.#subject = judge.subject);
    const largest = subject.target.postconditions.length ? LARGEST_FOR_POSTCONDITIONS : LARGEST_FOR_OVERFLOW;
    this.#announce("imported");
    this.#random = new Random(budget.seed);
    this.#generator = new InputGenerator(
      subject.callee.signature,
      new ConstantPool(subject, this.#random, Math.min(budget.largest, largest)),
      this.#random,
    );
    [this.#stepsLeft, this.#mostSteps] = [STEPS_PER_LINE * budget.lines, STEPS_PER_LINE * budget.lines_an_input];
    this.#deadline = realNow() + 1000 * (budget.seconds || Infinity);
  }

  async run(start: Case[]): Promise<Findings> {
    const { obstacle } = this.#generator;
    if (obstacle) {
      return { notes: [`No inputs could be made: ${obstacle}. Give it another with --param.`] };
    }
    const found = (await this.#known(start)) ?? (await this.#explore());
    const valid_inputs = (["passed", "refused", "unchecked", "failed"] as const).reduce(
      (sum, kind) => sum + (this.#tally.get(kind) ?? 0),
      0,
    );
    if (!found) return { trials: this.#trials(), valid_inputs, notes: await this.#notes(valid_inputs) };
    const history = this.#history.filter((each) => JSON.stringify(each) !== JSON.stringify(found[0].inputs));
    this.#failing.unshift(found);
    const { onPurpose, raised } = found[1];
    const notes = onPurpose ? [`The code throws that on purpose. If it is right to, add --raises ${raised}.`] : [];
    return { failure: failureOf(this.#subject, ...found), history, trials: this.#trials(), valid_inputs, notes };
  }

  async #known(start: Case[]): Promise<Judged | undefined> {
    for (const input of start) {
      const verdict = await this.judge.afterEarlierCalls(input, HANG_FACTOR * this.#mostSteps, true);
      if (verdict.kind === "failed" || (verdict.kind === "too_long" && verdict.oracle)) {
        return [input, { observed: "did not finish", ...verdict }];
      }
    }
  }

  get #hasBudget(): boolean {
    return this.#stepsLeft > 0 && realNow() < this.#deadline;
  }

  async #explore(): Promise<Judged | undefined> {
    const { budget } = this;
    const pending = [this.#generator.least()];
    const isKnown = (place: number): boolean => this.#features.has(-3 * place);
    for (let count = 0, stale = 0; count < budget.inputs && this.#hasBudget; count++) {
      if (stale > MORE_INPUTS * (budget.patience + budget.patience_an_arc * this.#features.size)) return;
      const reached = this.#features.size;
      if (count % 40 === 39 && this.#corpus.length) {
        const measure: Attempt = (input) => this.judge.judge(this.#caseOf(input), this.#mostSteps);
        pending.push(...(await boundaryNear(this.#generator, this.#random.pick(this.#corpus), measure, isKnown)));
      }
      let [input, verdict] = await this.#try(pending.pop() ?? this.#next());
      stale = this.#features.size > reached ? 0 : stale + (verdict?.kind === "invalid" ? 0.3 : 1);
      if (verdict?.kind === "too_long") [input, verdict] = await this.#stuck(input, verdict);
      else if (verdict?.kind === "failed") {
        [input, verdict] = await shrunk(this.#generator, input, verdict, this.#attempt, MOST_SHRINKS);
      }
      if (verdict?.kind === "failed") return this.#gatherAround(input, verdict);
    }
  }

  #next(): Value {
    if (!this.#corpus.length || this.#random.chance(0.35)) return this.#generator.fresh();
    let input = this.#random.pick(this.#corpus);
    do input = this.#generator.varied(input); while (this.#random.chance(0.4));
    return input;
  }

  #caseOf(input: Value): Case {
    const inputs = this.#generator.sourcesOf(input);
    const isReceiverGuessed = this.#subject.isUntyped && /\([^)]/.test(inputs[RECEIVER] ?? "");
    return { inputs, guessed: isReceiverGuessed || this.#generator.isGuessed(input) };
  }

  /** Judges an input. There is no verdict if it has been tried before. */
  async #try(input: Value): Promise<[Value, Verdict | undefined]> {
    if (this.#subject.target.preconditions.length) {
      const countUnmet = (each: Value): number =>
        this.judge.unmet(this.#generator.sourcesOf(each), this.#mostSteps).length;
      input = towardPreconditions(input, this.#generator, countUnmet);
    }
    const text = sourceOf(input);
    if (this.#tried.has(text)) return [input, undefined];
    this.#tried.add(text);
    const verdict = await this.#attempt(input);
    if (verdict) this.#note(input, verdict);
    return [input, verdict];
  }

  #note(input: Value, verdict: Verdict): void {
    this.#tally.set(verdict.kind, (this.#tally.get(verdict.kind) ?? 0) + 1);
    if (verdict.kind === "unchecked" && !verdict.observed) return;
    if (!this.#first.has(verdict.kind)) this.#first.set(verdict.kind, [input, verdict]);
  }

  readonly #attempt = async (input: Value, patience = 1): Promise<Verdict | undefined> => {
    if (realNow() > this.#deadline + 1000) return;
    const given = this.#caseOf(input);
    this.#announce(given);
    let verdict = await this.judge.judge(given, patience * this.#mostSteps);
    this.#stepsLeft -= verdict.meter.count;
    const novel = [...verdict.meter.features()].filter((each) => !this.#features.has(each));
    if (isAcceptable(verdict) && (novel.length || this.#history.length < this.#repeated || this.#random.chance(0.03))) {
      verdict = await this.judge.repeated(given, verdict);
    }
    if (verdict.kind !== "invalid" && verdict.kind !== "too_long" && this.#history.length < MOST_HISTORY) {
      this.#history.push(given.inputs);
    }
    if (verdict.kind === "failed") this.#failing.push([given, verdict]);
    if (!isAcceptable(verdict)) return verdict;
    for (const each of novel) this.#features.add(each);
    if (novel.length) this.#generator.pool.collectFrom(linesRun(this.#subject, verdict.meter));
    if (novel.length) this.#corpus.push(input, input, input);
    else if (this.#random.chance(0.02)) this.#corpus.push(input);
    (novel.length ? this.#passing : this.#spare).push([given, verdict]);
    if (this.#spare.length > 2 * MOST_PASSING) this.#spare = this.#random.sample(this.#spare, MOST_PASSING);
    return verdict;
  };

  #announce(news: unknown): void {
    if (this.budget.announce) write("stderr", `\n${JSON.stringify(news).slice(0, 400)}\n`);
  }

  /** Running long, deep or out of memory is a failure only where the input's size doesn't explain it. */
  async #stuck(input: Value, verdict: Verdict): Promise<[Value, Verdict]> {
    const isWanted = verdict.oracle === "timeout" ? this.budget.report_hangs : verdict.oracle;
    const isMeant = verdict.isPending && (isMeantToWait(this.#subject) || sourceOf(input).includes("=>"));
    if (!isWanted || isMeant || ++this.#hangsStudied > MOST_HANGS_STUDIED * (isSmall(input) ? 5 : 1)) {
      return [input, verdict];
    }
    const isCostly = verdict.isPending || ["time", "memory"].includes(verdict.meter.spent);
    const [smallest, , isLeast] = isCostly
      ? [input, verdict, verdict.isPending]
      : await shrunk(this.#generator, input, verdict, this.#attempt, MOST_SHRINKS_OF_A_HANG);
    const isFair = isSmall(smallest) || (isLeast && verdict.oracle === "timeout");
    const again = isCostly ? verdict : await this.#attempt(smallest, HANG_FACTOR);
    if (again?.kind === "failed") return [smallest, again];
    if (again?.kind !== "too_long" || !again.oracle || !isFair) return [input, verdict];
    const given = this.#caseOf(smallest);
    const doubt = this.#subject.isUnspecified
      ? possibleMisuse(this.#subject, again.oracle, this.#subject.builderOf(given.inputs)(), again.meter)
      : "";
    const judged: Verdict = { observed: "did not finish", ...again, kind: "failed" };
    if (!doubt && !(given.guessed && this.#subject.isUnspecified)) return [smallest, judged];
    this.#note(smallest, { ...judged, kind: "doubtful", doubt: doubt || "its types were guessed" });
    return [input, verdict];
  }

  /** Collects more passing and failing inputs near a failure, to locate the fault and to judge repairs. */
  async #gatherAround(input: Value, verdict: Verdict): Promise<Judged> {
    const earlier = this.#history.length;
    // An input that was called only once can't be said to have passed.
    if (verdict.calls) [this.#passing, this.#spare, this.#repeated] = [[], [], Infinity];
    this.#corpus.push(...Array<Value>(Math.max(3, Math.floor(this.#corpus.length / 3))).fill(input));
    this.#stepsLeft = Math.min(this.#stepsLeft, 60 * this.#mostSteps);
    this.#deadline = Math.min(this.#deadline, realNow() + (1000 * (this.budget.seconds || Infinity)) / 8);
    for (let count = 0; this.budget.gather && count < INPUTS_AFTER_A_FAILURE && this.#hasBudget; count++) {
      const [other, result] = await this.#try(this.#next());
      if (result?.kind === "too_long" && result.oracle === verdict.oracle && isSmall(other)) {
        this.#failing.push([this.#caseOf(other), result]);
      }
    }
    this.#history.length = earlier;
    return [this.#caseOf(input), verdict];
  }

  #trials(): Findings["trials"] {
    const distinct = (
      all: Judged[],
    ): Judged[] => [...new Map(all.map((each) => [JSON.stringify(each[0].inputs), each])).values()];
    const [first, ...others] = distinct(this.#failing);
    const failing = first ? [first, ...this.#random.sample(others, MOST_FAILING)] : [];
    const passing = distinct([...this.#passing, ...this.#random.sample(this.#spare, MOST_PASSING)]).slice(
      0,
      MOST_PASSING,
    );
    return [
      ...failing.map((each) => trialOf(this.#subject, ...each, true)),
      ...passing.map((each) => trialOf(this.#subject, ...each, false)),
    ];
  }

  async #notes(valid: number): Promise<string[]> {
    const notes = [];
    const [unchecked, doubtful, denied, invalid] = (["unchecked", "doubtful", "denied", "invalid"] as const).map((
      kind,
    ) => this.#first.get(kind));
    const guessed = this.#subject.callee.signature.parameters.filter((each) => each.is_guessed).map((each) =>
      each.name
    );
    for (const [text, error] of this.judge.illTyped) if (error) throw cannotBeEvaluated(text, error);
    if (unchecked) {
      const { violated, observed = "" } = unchecked[1];
      if (violated && !this.#tally.get("passed")) throw cannotBeEvaluated(violated, observed);
      notes.push(`${violated ? `\`${violated}\` could not be evaluated on some inputs. ` : ""}${observed}`);
    }
    if (doubtful) {
      const [input, { observed, doubt }] = await shrunk(this.#generator, ...doubtful, this.#attempt, MOST_SHRINKS / 4);
      const call = this.#subject.callText(this.#generator.sourcesOf(input));
      notes.push(
        `${call} ${observed}. That is not counted, since ${doubt}. A precondition, even \`true\`, makes every failure count.`,
      );
    }
    if (denied) notes.push(`Some calls need a file, a process, the network or a browser. ${denied[1].observed}`);
    if (!valid && invalid) {
      const met = this.#subject.target.preconditions.length ? "met the preconditions" : "was accepted";
      notes.push(
        `None of ${this.#tried.size} inputs ${met}. ${
          invalid[1].observed ?? `\`${invalid[1].violated}\` was not met.`
        }`,
      );
    } else if (!valid && this.#first.has("too_long")) notes.push("Every input took too long to be judged.");
    if (guessed.length) {
      notes.push(`The types of ${guessed.join(", ")} were guessed. Give them in JSDoc, or with --param.`);
    }
    return notes;
  }
}

function isSmall(input: Value): boolean {
  return sourceOf(input).length <= 120 &&
    partsOf(input).every(({ type, atom }) => type.kind !== "number" || Math.abs(Number(atom)) <= 20);
}

function cannotBeEvaluated(condition: string, error: string): RequestError {
  return new RequestError(`The condition \`${condition}\` cannot be evaluated as JavaScript. ${error}`);
}
