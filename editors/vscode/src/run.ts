// One run of `buggy fix --stdio`.

import { resolve } from "node:path";
import * as vscode from "vscode";
import { type Running, runBuggy, setting } from "./command";
import type {
  Bug,
  Failure,
  FromCommand,
  Result,
  ReviewedFile,
  RootCause,
  ToCommand,
  ToPanel,
  Verdict,
} from "./protocol";
import { closeDiffs, Review } from "./review";

const PROTOCOL = 1;

export class Run {
  isOver = false;
  /** Only while the command waits for a decision. */
  review?: Review;
  private isStopping = false;
  private readonly command: Running;

  constructor(
    bug: Bug,
    private root: string,
    key: string | undefined,
    private readonly tell: (event: ToPanel) => void,
  ) {
    const steps = (["test", "build", "ready"] as const).flatMap((name) => (bug[name] ? [`--${name}`, bug[name]] : []));
    const variables = { API_KEY: key, MODEL_NAME: setting("modelName"), API_BASE_URL: setting("apiBaseUrl") };
    const args = ["fix", "--stdio", ...steps, ...(bug.unconfined ? ["--unconfined"] : []), "--", bug.description];
    this.command = runBuggy<FromCommand>(args, root, (event) => this.hear(event), variables);
    this.command.ended.then((message) => this.finish({ type: "error", message }));
    vscode.commands.executeCommand("setContext", "buggy.running", true);
    tell({ type: "began", bug });
  }

  giveFeedback(text: string): void {
    this.send({ type: "feedback", text });
    this.tell({ type: "feedback", text });
  }

  /** It asks first. A second stop ends the process. */
  stop(): void {
    if (this.isOver) return;
    if (this.isStopping) return this.command.end();
    this.isStopping = true;
    this.send({ type: "stop" });
    this.tell({ type: "stopping" });
  }

  async decide(paths: string[], verdict: Verdict): Promise<void> {
    const review = this.review;
    await review?.decide(paths, verdict);
    if (!review || review !== this.review) return;
    if (review.pathsWith(undefined).length) return this.showNext(review);
    this.send({ type: "decide", accept: review.pathsWith("accepted") });
    this.closeReview(review.files);
  }

  async reveal({ filename, line }: RootCause): Promise<void> {
    const selection = new vscode.Range(line - 1, 0, line - 1, 0);
    await vscode.commands.executeCommand("vscode.open", vscode.Uri.file(resolve(this.root, filename)), { selection });
  }

  dispose(): void {
    this.command.end();
  }

  private send(message: ToCommand): void {
    this.command.send(message);
  }

  private hear(event: FromCommand): void {
    if (this.isOver) return;
    switch (event.type) {
      case "started":
        if (event.protocol !== PROTOCOL) {
          const message = `buggy speaks protocol ${event.protocol}, and this extension ${PROTOCOL}. Install both from one clone.`;
          this.finish({ type: "error", message });
          return this.command.end();
        }
        this.root = event.root;
        return this.tell(event);
      case "progress":
        return this.tell(event);
      case "proposal":
        this.review = new Review(this.root, event.files);
        this.tell({ ...event, files: undefined });
        return void this.showNext(this.review);
      case "result":
      case "error":
        return this.finish(event);
    }
  }

  private async showNext(review: Review): Promise<void> {
    this.tell({ type: "review", files: review.files, isOpen: true });
    await review.compare(review.pathsWith(undefined)[0]);
  }

  private closeReview(files: ReviewedFile[]): void {
    this.tell({ type: "review", files, isOpen: false });
    this.review = undefined;
    closeDiffs();
  }

  private finish(event: Result | Failure): void {
    if (this.isOver) return;
    this.isOver = true;
    if (this.review) this.closeReview(this.review.files.map((each) => ({ ...each, verdict: "rejected" })));
    vscode.commands.executeCommand("setContext", "buggy.running", false);
    this.tell(event);
  }
}
