// What runs inside the panel. Other people's text goes in only through `textContent`.

import type { Bug, FromPanel, Proposal, Result, ReviewedFile, ToPanel, Verdict } from "./protocol.js";

declare function acquireVsCodeApi(): {
  postMessage(message: FromPanel): void;
  getState(): Bug | undefined;
  setState(bug: Bug): void;
};

const editor = acquireVsCodeApi();
const FIELDS = ["description", "test", "build", "ready"] as const;
const MOST_ENTRIES = 1000; // Keeps a long run's page quick.

const part = (id: string) => document.getElementById(id)!;
const field = (id: string) => part(id) as HTMLInputElement;
const texts = () => Object.fromEntries(FIELDS.map((name) => [name, field(name).value.trim()]));
const written = () => ({ ...texts(), unconfined: field("unconfined").checked }) as Bug;
let reviewed: ReviewedFile[] = [];
let followsLog = true;
let isFocusAskedFor = false;
const undecided = () => reviewed.filter((each) => !each.verdict).map((each) => each.path);

function element(tag: string, className: string, text = ""): HTMLElement {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

/** Shows what is between backticks as code. */
function prose(className: string, text: string): HTMLElement {
  const paragraph = element("p", className);
  paragraph.append(...text.split(/`([^`\n]+)`/).map((piece, at) => (at % 2 ? element("code", "", piece) : piece)));
  return paragraph;
}

function show(visible: Record<string, boolean>): void {
  for (const [id, isVisible] of Object.entries(visible)) part(id).hidden = !isVisible;
}

/** It takes the focus from the editor only when the user has asked for the panel. */
function focus(preferred = ""): void {
  const places = [preferred, "description", "feedback", `Compare ${undecided()[0]}`, "again"].map(part);
  const place = places.find((each) => each?.checkVisibility());
  if (!place || !(document.hasFocus() || isFocusAskedFor)) return;
  isFocusAskedFor = false;
  place.focus();
}

function setState(text: string, isBusy: boolean): void {
  Object.assign(part("state"), { textContent: text, className: isBusy ? "busy" : "" });
}

function log(kind: string, text: string): void {
  const lines = text.trim().split("\n");
  const isVerbatim = kind === "output" || kind === "tool";
  let entry = isVerbatim ? element("p", kind, text.trim()) : prose(kind, text.trim());
  if (isVerbatim && lines.length > 1) {
    entry = element("details", kind);
    entry.append(
      element("summary", "", kind === "tool" ? lines[0] : `Output, ${lines.length} lines`),
      element("p", "", text),
    );
  }
  part("log").append(entry);
  if (part("log").childElementCount > MOST_ENTRIES) part("log").firstElementChild!.remove();
}

function showOutcome(heading: string, found?: Pick<Proposal, "root_cause" | "verified">, notes: string[] = []): void {
  const cause = found?.root_cause;
  show({ outcome: true, cause: Boolean(cause), verified: Boolean(found), all: false });
  Object.assign(part("heading"), { textContent: heading, className: found ? "" : "error" });
  Object.assign(part("verified"), {
    textContent: found?.verified ? "Verified" : "Not verified",
    className: found?.verified ? "yes" : "",
  });
  part("notes").replaceChildren(...notes.map((note) => prose("", note)));
  if (notes.some((note) => note.includes("API_KEY"))) {
    part("notes").append(
      element("p", "hint", "The key and gear buttons at the top of this panel set the key and the model."),
    );
  }
  if (!cause) return;
  part("place").textContent = `${cause.filename}:${cause.line}`;
  part("place").onclick = () => editor.postMessage({ type: "reveal", cause });
  part("explanation").replaceChildren(prose("", cause.explanation));
}

function button(className: string, text: string, label: string, message: FromPanel): HTMLElement {
  const onclick = () => editor.postMessage(message);
  return Object.assign(element("button", className, text), { id: label, ariaLabel: label, onclick });
}

function fileRow({ path, change, verdict }: ReviewedFile, isOpen: boolean): HTMLElement {
  const row = element("li", "row");
  const name = element("span", "name");
  name.append(isOpen ? button("link", path, `Compare ${path}`, { type: "compare", path }) : path);
  if (change !== "changed") name.append(" ", element("span", "hint", change));
  const choice = (text: string, given: Verdict) => {
    const message: FromPanel = { type: "decide", verdict: given, paths: [path] };
    return Object.assign(button("", text, `${text} ${path}`, message), { ariaPressed: String(verdict === given) });
  };
  const past = verdict === "accepted" ? element("span", verdict, "Accepted") : element("span", "rejected", "Rejected");
  row.append(name, ...(isOpen ? [choice("Accept", "accepted"), choice("Reject", "rejected")] : [past]));
  return row;
}

function showReview(files: ReviewedFile[], isOpen: boolean): void {
  const focused = document.activeElement!.id;
  reviewed = files;
  part("files").replaceChildren(...files.map((each) => fileRow(each, isOpen)));
  const which = undecided().length < files.length ? "the Rest" : "All";
  part("acceptAll").textContent = `Accept ${which}`;
  part("rejectAll").textContent = `Reject ${which}`;
  show({ all: isOpen && files.length > 1, feedback: false, send: false }); // No step is left to read feedback.
  setState(isOpen ? "Waiting for you" : "Working", !isOpen);
  if (isOpen) focus(focused);
}

function showResult(result: Result): void {
  const { applied_files: written, cost_report: cost } = result;
  const unapplied = written?.length ? "Partly applied" : result.diff ? "Nothing applied" : "Not fixed";
  showOutcome(result.applied ? "Applied" : unapplied, result, result.notes);
  if (result.verified || !result.diff) show({ verified: false }); // What was written may be a part, or a merge.
  reviewed.forEach(({ path, verdict }, at) => {
    if (verdict !== "accepted" || result.applied || written?.includes(path)) return;
    part("files").children[at].lastElementChild!.replaceWith(element("span", "unwritten", "Not applied"));
  });
  if (!cost?.turns) return;
  const price = cost.total_cost_usd === null ? "" : `, $${cost.total_cost_usd.toFixed(4)}`;
  const tokens = (cost.input_tokens + cost.output_tokens).toLocaleString();
  part("notes").append(element("p", "hint", `Model: ${cost.turns} turns, ${tokens} tokens${price}`));
}

function begin(bug: Bug): void {
  part("title").textContent = part("title").title = bug.description;
  part("steps").textContent = [bug.build, bug.test]
    .filter(Boolean)
    .map((step) => `$ ${step}`)
    .join("\n");
  for (const id of ["log", "files"]) part(id).replaceChildren();
  part("stop").textContent = "Stop";
  reviewed = [];
  followsLog = true;
  setState("Starting", true);
  show({ bug: false, run: true, outcome: false, talk: true, feedback: true, send: true, after: false });
  focus();
}

function hear(event: ToPanel): void {
  switch (event.type) {
    case "settings":
      part("model").textContent = event.model || "None set";
      part("key").textContent = event.hasKey ? "Stored" : "None stored";
      if (!part("run").hidden) return;
      show({ bug: true }); // Not before, or it would flash ahead of a run that is being replayed.
      return void (document.activeElement === document.body && focus());
    case "focus":
      isFocusAskedFor = true;
      return focus();
    case "began":
      return begin(event.bug);
    case "started":
      field("feedback").placeholder = event.model
        ? "Give a hint or a correction"
        : "There is no model to read feedback";
      return setState(event.model ?? "Working, no model", true);
    case "progress":
      return log(event.kind, event.text);
    case "feedback":
      followsLog = true;
      return log("feedback", event.text);
    case "stopping":
      part("stop").textContent = "Force Stop";
      return setState("Stopping", true);
    case "proposal":
      return showOutcome("Review the fix", event, event.notes);
    case "review":
      return showReview(event.files, event.isOpen);
    case "result":
    case "error":
      if (event.type === "result") showResult(event);
      else showOutcome("Buggy could not go on", undefined, [event.message]);
      show({ talk: false, after: true });
      return focus();
  }
}

function returnToForm(): void {
  editor.postMessage({ type: "dismiss" });
  editor.setState(written());
  show({ bug: true, run: false });
  focus();
}

function submitOn(id: string, isSubmit: (key: KeyboardEvent) => boolean, submit: () => void): void {
  const form = part(id) as HTMLFormElement;
  form.onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  form.querySelector("textarea")!.onkeydown = (key) => {
    if (key.key !== "Enter" || key.isComposing || !isSubmit(key)) return;
    key.preventDefault();
    form.requestSubmit();
  };
}

submitOn(
  "bug",
  (key) => key.ctrlKey || key.metaKey,
  () => {
    field("description").value = written().description; // So that blanks alone count as missing.
    if (field("description").reportValidity()) editor.postMessage({ type: "start", bug: written() });
  },
);
submitOn(
  "talk",
  (key) => !key.shiftKey,
  () => {
    const text = field("feedback").value.trim();
    if (text) editor.postMessage({ type: "feedback", text });
    field("feedback").value = "";
  },
);
for (const type of ["stop", "setKey", "settings"] as const) part(type).onclick = () => editor.postMessage({ type });
part("acceptAll").onclick = () => editor.postMessage({ type: "decide", verdict: "accepted", paths: undecided() });
part("rejectAll").onclick = () => editor.postMessage({ type: "decide", verdict: "rejected", paths: undecided() });
part("again").onclick = returnToForm;
part("fresh").onclick = () => {
  field("description").value = "";
  returnToForm();
};
part("bug").oninput = () => editor.setState(written());
for (const name of FIELDS) field(name).value = editor.getState()?.[name] ?? "";

// The log follows its end, unless the user has scrolled back.
window.addEventListener("message", ({ data }: MessageEvent<ToPanel>) => {
  const list = part("log");
  followsLog = list.scrollHeight - list.scrollTop - list.clientHeight < 24;
  hear(data);
  if (followsLog) list.scrollTop = list.scrollHeight;
});
editor.postMessage({ type: "loaded" });
