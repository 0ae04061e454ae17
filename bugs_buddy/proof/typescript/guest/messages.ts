// Declares the messages between the host and the jobs. They mirror the Python classes in the `guest/` folders of
// `proof/`, in `languages/typescript/types/model.py` and in `proof/typescript/runnable.py`.

/** An input, which maps each parameter's name to the source of its value. */
export type InputSources = Record<string, string>;

/** The request is at fault, not the code. */
export class RequestError extends Error {}

export interface Type {
  kind: string;
  text: string;
  of: Type[];
  keys: string[];
}

export interface Parameter {
  name: string;
  type: Type;
  pattern: string;
  default: string;
  is_rest: boolean;
  is_guessed: boolean;
}

export interface Signature {
  parameters: Parameter[];
  returns: Type;
  receiver: Type | null;
  methods: { name: string; parameters: Type[] }[];
  definitions: Record<string, Type>;
  names: Record<string, [path: string, name: string]>;
}

export interface Callee {
  reach: string | null;
  form: "function" | "method" | "borrowed" | "getter" | "constant" | "constructor";
  source: string;
  comment: string;
  signature: Signature;
}

export interface Link {
  specifier: string;
  name: string;
}

export interface Module {
  units: string[];
  text: string;
  is_esm: boolean;
  is_strict: boolean;
  files: Record<string, string>;
  eager: string[];
  imports: Record<string, Link>;
  exports: Record<string, Link>;
  stars: string[];
}

export interface Target {
  path: string;
  name: string;
  preconditions: string[];
  postconditions: string[];
  parameters: Record<string, string>;
  raises: string[];
  is_internal: boolean;
  detect_crashes: boolean;
  detect_overflow: boolean;
  repeats: number;
  seconds: number;
}

export interface Project {
  root: string;
  modules: Record<string, Module>;
  memory_bytes: number;
}

/** Every job but a snippet is about one function. */
export interface Request extends Project {
  target: Target;
  callee: Callee;
}

export interface Case {
  inputs: InputSources;
  earlier?: InputSources[];
  guessed?: boolean;
}

export interface Failure {
  oracle: string;
  violated: string;
  observed: string;
  case: Case;
  setup: string[];
  call: string;
  test: string[];
  files: string[];
  raised_at: [string, number] | null;
  is_stateful: boolean;
}

export interface Trial {
  case: Case;
  failed: boolean;
  lines: Record<string, number[]>;
  call: string;
  script: string[];
  result: string;
  raised: string;
}

export interface Budget {
  inputs: number;
  lines: number;
  patience: number;
  patience_an_arc: number;
  seconds: number;
  seed: number;
  largest: number;
  lines_an_input: number;
  report_hangs: boolean;
  gather: boolean;
  announce: boolean;
}

export interface Findings {
  error?: string;
  failure?: Failure;
  history?: InputSources[];
  trials?: Trial[];
  described?: Failure;
  valid_inputs?: number;
  notes?: string[];
}

/** `code` takes the place of a module's units from `first` to `last`. It is null if it does not compile. */
export interface Variant {
  path: string;
  first: number;
  last: number;
  code: string | null;
}

export interface Screened {
  cured: number;
  broke?: string;
  changed?: number;
  trials?: Trial[];
}

export interface Suggestion {
  condition: string;
  catches: number;
  variants: number;
}
