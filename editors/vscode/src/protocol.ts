// What is said between the command, the extension and the panel. Only types, so that both sides can import it.

export interface RootCause {
  filename: string;
  line: number;
  explanation: string;
}

/** `before` is null for a new file, and `after` for a deleted one. */
export interface Change {
  path: string;
  before: string | null;
  after: string | null;
}

export interface Progress {
  type: "progress";
  kind: "status" | "thought" | "tool" | "output";
  text: string;
}

export interface Proposal {
  type: "proposal";
  root_cause: RootCause | null;
  verified: boolean;
  files: Change[];
  notes?: string[];
}

export interface Result {
  type: "result";
  status: "fixed" | "not_fixed";
  root_cause: RootCause | null;
  diff: string;
  verified: boolean;
  applied: boolean;
  applied_files?: string[];
  cost_report?: { turns: number; input_tokens: number; output_tokens: number; total_cost_usd: number | null };
  notes: string[];
}

export interface Started {
  type: "started";
  protocol: number;
  root: string;
  model: string | null;
}

export interface Failure {
  type: "error";
  message: string;
}

/** The lines of `buggy fix --stdio`. A result or an error is the last. */
export type FromCommand = Started | Progress | Proposal | Result | Failure;
export type ToCommand = { type: "feedback"; text: string } | { type: "stop" } | { type: "decide"; accept: string[] };

/** The part of `buggy scan --json` that is shown. */
export interface ScanReport {
  findings: {
    function: string;
    line: number;
    oracle: string;
    violated: string;
    call: string;
    observed: string;
    command: string;
  }[];
  errors: { file: string | null; line: number | null; message: string }[];
  untrusted?: TrustQuestion | null;
}

/** The project's own programs that a scan left out, since the user has not decided on them. */
export interface TrustQuestion {
  root: string;
  programs: string[];
  fingerprint: string;
}

export interface Bug {
  description: string;
  test: string;
  build: string;
  ready: string;
  unconfined: boolean;
}

export type Verdict = "accepted" | "rejected";

export interface ReviewedFile {
  path: string;
  change: "new" | "deleted" | "changed";
  verdict?: Verdict;
}

export type ToPanel =
  | Exclude<FromCommand, Proposal>
  | (Omit<Proposal, "files"> & { files?: undefined })
  | { type: "began"; bug: Bug }
  | { type: "feedback"; text: string }
  | { type: "stopping" }
  | { type: "review"; files: ReviewedFile[]; isOpen: boolean }
  | { type: "settings"; model: string; hasKey: boolean }
  | { type: "focus" };

export type FromPanel =
  | { type: "loaded" | "stop" | "dismiss" | "setKey" | "settings" }
  | { type: "start"; bug: Bug }
  | { type: "feedback"; text: string }
  | { type: "compare"; path: string }
  | { type: "reveal"; cause: RootCause }
  | { type: "decide"; verdict: Verdict; paths: string[] };
