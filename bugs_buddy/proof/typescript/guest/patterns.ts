// Generates text that a regular expression is likely to match.

import type { Random } from "./determinism.js";

const PRINTABLE = Array.from({ length: 95 }, (_, at) => String.fromCharCode(32 + at)).join("") + "\t\n";
const TOKEN =
  /\[(?:\\.|[^\]\\])*\]|\\[pPu]\{[^}]*\}|\\u\w{4}|\\x\w{2}|\\.|\((?:\?(?:<?[=!]|<\w+>|:))?|\{\d+(?:,\d*)?\}\??|[*+?]\??|./gs;
const MOST_REPEATS = 40;
const members = new Map<string, string[]>();

export function textLike(pattern: string, random: Random): string {
  const tokens = pattern.match(TOKEN) ?? [];
  let at = 0;

  function choice(): () => string {
    const branches: (() => string)[][] = [[]];
    while (at < tokens.length && tokens[at] !== ")") {
      if (tokens[at] === "|") {
        at++;
        branches.push([]);
      } else branches[branches.length - 1].push(repeated(single()));
    }
    at++;
    return () => random.pick(branches).map((each) => each()).join("");
  }

  function single(): () => string {
    const token = tokens[at++];
    if (token.startsWith("(")) {
      const group = choice();
      return /[=!]/.test(token) ? () => "" : group;
    }
    return () => random.pick(matching(token));
  }

  function repeated(make: () => string): () => string {
    const bounds = /^(?:([*+?])|\{(\d+)(,?)(\d*)\})/.exec(tokens[at] ?? "");
    if (!bounds) return make;
    at++;
    const [, sign, from, comma, to] = bounds;
    const least = sign === "+" ? 1 : Number(from ?? 0);
    const most = sign === "?" ? 1 : sign || (comma && !to) ? least + 2 : Number(to || from);
    return () => Array.from({ length: Math.min(least + random.below(most - least + 1), MOST_REPEATS) }, make).join("");
  }

  return choice()();
}

/** Returns the characters that a token matches, found by trying them. An anchor matches only "". */
function matching(token: string): string[] {
  let found = members.get(token);
  if (!found) {
    try {
      const whole = new RegExp(`^(?:${token})$`, /^\\[pP]/.test(token) ? "u" : "");
      found = [...new Set(PRINTABLE + token)].filter((each) => whole.test(each));
    } catch {
      found = [];
    }
    const tame = found.filter((each) => /[a-cA0-9]/.test(each));
    members.set(token, found = found.length ? [...found, ...tame, ...tame, ...tame] : [""]);
  }
  return found;
}
