// Recognises false alarms: behaviour that is intended, that the sandbox causes, or that comes from misuse.

import { deliberate, type Meter } from "./meter.js";
import { MissingPackage } from "./packages.js";
import { leaves } from "./snapshot.js";
import type { Subject, Values } from "./subject.js";

const FROM_THE_ENGINE: unknown[] = [TypeError, RangeError, ReferenceError, SyntaxError, URIError];
const DENIED =
  /\b(EPERM|EACCES|EROFS|EAI_AGAIN|ENOTFOUND|NotCapable|PermissionDenied|FailedToOpenSocket)\b|fetch failed|Requires \w+ access|Unable to connect|typo in the url/;
const VARIES =
  /random|\brand|shuffle|sample|jitter|uuid|\buid|guid|nanoid|unique|nonce|salt|token|generat|\bnow\b|today|current|time|elapsed|clock|\bago\b|\bnext|\bnew\b|counter|increment|\bid\b|\bpick|\broll|regist|toggle|\botp\b|\bage\b|expir|overdue|\bfirst (visit|run|call|use)|\bseq|\w (no|number)\s*$/i;
const MOVES_ON =
  /^(\w+\.)*(enter|leave|begin|push|pop|shift|take|consume|acquire|release|enqueue|dequeue|swap)(?![a-z])/;
const STORES = /^(\w+\.)*(add|append|insert|create|save|store|record|track|log|mark)(?![a-z])/;
const BROWSERS =
  /\b(window|document|navigator|location|localStorage|sessionStorage|self|[A-Z]\w*(Element|Observer|Event)|requestAnimationFrame|Deno|Bun|chrome|__[A-Z_]+__)\b/;
const MALFORMED = /Invalid (URL|time|date|language|currency|character|regular)|Incorrect locale|time zone/i;

export class Exit extends Error {}

/** Says whether the code failed for want of a file, a process, the network or another platform. */
export function isDenied(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  const words = `${(error as NodeJS.ErrnoException).code} ${error.name} ${error.message}`;
  return DENIED.test(words) || error instanceof MissingPackage ||
    (error instanceof ReferenceError && BROWSERS.test(words));
}

export function isOutOfResources(error: unknown): boolean {
  return error instanceof RangeError && !deliberate.has(error) &&
    /call stack|string length|out of memory|too big|allocation/i.test(error.message);
}

/** Says whether the code itself threw the error, and not the engine. */
export function isOnPurpose(error: unknown): boolean {
  return !(error instanceof Error) || deliberate.has(error) || !FROM_THE_ENGINE.includes(error.constructor);
}

export function mayBeOfAWrongType(error: unknown): boolean {
  return error instanceof TypeError && !/constant variable|reduce of empty array/i.test(error.message);
}

export function isDocumented({ callee }: Subject, names: string[]): boolean {
  const tags = callee.comment.match(/@(throws|exception)\b.*/g) ?? [];
  return tags.some((tag) => !/\wError/.test(tag) || names.some((name) => name !== "Error" && tag.includes(name)));
}

export function isMeantToVary(subject: Subject): boolean {
  const { name } = subject.target;
  const isStoring = STORES.test(name) && [...subject.callee.source.matchAll(/(?<![\w$.])([\w$]+)\.(push|add|set)\(/g)]
    .some(([, store]) => isDeclaredAtTheTop(subject, store));
  return VARIES.test(words(subject)) || MOVES_ON.test(name) || isStoring;
}

export function isMeantToWait(subject: Subject): boolean {
  return /sleep|wait|delay|retry|poll|time|backoff|throttle|debounce|defer|pause|never/i.test(words(subject));
}

export function isMeantToBeInfinite(subject: Subject, meter: Meter): boolean {
  const lines = linesRun(subject, meter) + (meter.setup ? linesRun(subject, meter.setup) : "");
  return /\b(NaN|Infinity|\w+_INFINITY|MAX_VALUE|infinite)\b/.test(subject.callee.comment + lines);
}

/** Returns why a failure may be the caller's fault, or "". It is asked only if the user has specified nothing. */
export function possibleMisuse(subject: Subject, oracle: string, given: Values, meter: Meter, error?: unknown): string {
  const parts = leaves(given);
  const numbers = parts.filter((each) => typeof each === "number");
  if (subject.target.is_internal) return "it is private, so its callers may rule that input out";
  if (oracle === "determinism") return "";
  const lines = linesRun(subject, meter);
  if (/(process|import\.meta|Deno|Bun)\.env\b/.test(lines)) {
    return "it reads environment variables, which the sandbox does not have";
  }
  if (error instanceof TypeError && usesWhatIsUnset(subject, lines)) return "its module may need setting up first";
  if (overridesWhatIsDerived(subject, given)) return "its arguments may have to agree, as a default would";
  const isEndless = oracle === "timeout" || (oracle === "crash" && (!error || isOutOfResources(error)));
  if (isEndless && parts.some((each) => typeof each === "function")) return "the callback may be what never ends";
  if (numbers.some((each) => !Number.isInteger(each))) return "it may be meant for whole numbers";
  if (numbers.some((each) => each < 0)) return "it may not be meant for negative numbers";
  if (oracle === "overflow" && parts.some((each) => typeof each === "string")) {
    if (/parseInt|parseFloat|Number\(|Date[(.]|charCodeAt|[=(,] ?\+\w/.test(lines)) {
      return "the text is malformed";
    }
  }
  if (!(error instanceof Error)) return "";
  if (error instanceof SyntaxError || error instanceof URIError || MALFORMED.test(error.message)) {
    return "the text is malformed";
  }
  if ("code" in error || /node_modules/.test(error.stack?.split("\n    at ")[1] ?? "")) {
    return "a library refused the argument";
  }
  if (error instanceof RangeError && numbers.some((each) => each > 20)) return "the number is out of the usual range";
  return "";
}

function isDeclaredAtTheTop({ request, target }: Subject, name: string, keywords = "const|let|var"): boolean {
  const declaration = new RegExp(`^(export )?(${keywords}) ${name.replaceAll("$", "\\$")}\\b`, "m");
  return declaration.test(request.modules[target.path].text);
}

function usesWhatIsUnset(subject: Subject, lines: string): boolean {
  const owners = [...lines.matchAll(/(?<![\w$.])([\w$]+)!?[.[(]/g)].map(([, name]) => name);
  return owners.some((name) => isDeclaredAtTheTop(subject, name, "let|var") && subject.valueOf(name) == null);
}

/** Detects an overridden default that uses another argument, like `kind` in `get(thing, kind = kindOf(thing))`. */
function overridesWhatIsDerived({ callee }: Subject, [, ...given]: Values): boolean {
  const { parameters } = callee.signature;
  return parameters.some((each, at) =>
    given[at] !== undefined && each.default.split(/[^\w$]/).some((word) => parameters.some(({ name }) => name === word))
  );
}

function words({ target, callee }: Subject): string {
  return `${target.name.replace(/([a-z])([A-Z])|_/g, "$1 $2")} ${callee.comment}`;
}

const split = new Map<string, string[]>();

export function linesRun({ request }: Subject, meter: Meter): string {
  return Object.entries(meter.lines())
    .flatMap(([path, lines]) => {
      if (!split.has(path)) split.set(path, request.modules[path].text.split("\n"));
      return lines.map((line) => split.get(path)?.[line - 1]);
    })
    .join("\n");
}
