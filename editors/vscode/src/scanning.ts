// What `buggy scan` finds in a saved file, as diagnostics.

import { existsSync } from "node:fs";
import { basename, sep } from "node:path";
import * as vscode from "vscode";
import { type Running, runBuggy } from "./command";
import type { ScanReport, TrustQuestion } from "./protocol";

const LANGUAGES = ["python", "javascript", "typescript", "javascriptreact", "typescriptreact"];

export class Scanner {
  private readonly diagnostics = vscode.languages.createDiagnosticCollection("buggy");
  private readonly status = vscode.window.createStatusBarItem("buggy.scan", vscode.StatusBarAlignment.Left);
  private waiting: vscode.Uri[] = [];
  private current?: { file: vscode.Uri; command: Running; isSuperseded: boolean };
  private lastComplaint = "";
  private readonly asked = new Set<string>();

  saved({ uri, languageId }: vscode.TextDocument): void {
    if (uri.scheme === "file" && LANGUAGES.includes(languageId)) this.ask(uri);
  }

  /** For when files were written with no save, as an accepted fix is. */
  checkFindings(): void {
    const files = [...this.diagnostics].filter(([, found]) => found.length).map(([file]) => file);
    for (const file of files) {
      if (existsSync(file.fsPath)) this.ask(file);
      else this.forget([file]);
    }
  }

  /** Drops the findings and scans of these files, and of all that is in these folders. */
  forget(places: readonly vscode.Uri[]): void {
    this.drop(({ fsPath }) => places.some((place) => (fsPath + sep).startsWith(place.fsPath + sep)));
  }

  followSettings(): void {
    this.drop((file) => !isWanted(file));
  }

  dispose(): void {
    this.drop(() => true);
    this.diagnostics.dispose();
    this.status.dispose();
  }

  private ask(file: vscode.Uri): void {
    if (!isWanted(file)) return;
    this.cancel((other) => other.fsPath === file.fsPath);
    this.waiting.push(file);
    this.scanNext();
  }

  /** One at a time, so that Save All starts no crowd of processes. */
  private async scanNext(): Promise<void> {
    const file = !this.current && this.waiting.shift();
    if (!file) return;
    const folder = vscode.workspace.getWorkspaceFolder(file);
    if (!folder) return this.scanNext();

    let answer: ScanReport | { error: string } | undefined;
    const command = runBuggy<typeof answer>(
      ["scan", file.fsPath, "--json"],
      folder.uri.fsPath,
      (value) => (answer = value),
    );
    const scan = (this.current = { file, command, isSuperseded: false });
    this.status.text = `$(loading~spin) Buggy: scanning ${basename(file.fsPath)}`;
    this.status.show();
    const silence = await command.ended;
    this.current = undefined;
    this.status.hide();
    this.scanNext();

    if (scan.isSuperseded) return;
    if (!answer || "error" in answer) return this.complain(answer?.error ?? silence);
    this.lastComplaint = "";
    this.diagnostics.set(file, diagnosticsOf(answer, file));
    if (answer.untrusted) this.askForTrust(answer.untrusted, file);
  }

  /** Once for each version of the programs. The fingerprint keeps a late answer from trusting a newer one. */
  private async askForTrust({ root, programs, fingerprint }: TrustQuestion, file: vscode.Uri): Promise<void> {
    if (this.asked.has(root + fingerprint)) return;
    this.asked.add(root + fingerprint);
    const message = `Buggy scanned without what ${basename(root)} would run with your rights: ${programs.join("; ")}.`;
    const choice = await vscode.window.showWarningMessage(withoutLinks(message), "Trust", "Don't Trust");
    if (!choice) return;
    let answer: { error?: string } | undefined;
    const args = ["trust", "--json", "--fingerprint", fingerprint, ...(choice === "Trust" ? [] : ["--revoke"])];
    const silence = await runBuggy<typeof answer>(args, root, (value) => (answer = value)).ended;
    if (!answer || answer.error) this.complain(answer?.error ?? silence);
    this.ask(file);
  }

  private cancel(isGone: (file: vscode.Uri) => boolean): void {
    this.waiting = this.waiting.filter((file) => !isGone(file));
    if (!this.current || this.current.isSuperseded || !isGone(this.current.file)) return;
    this.current.isSuperseded = true;
    this.current.command.end();
  }

  private drop(isGone: (file: vscode.Uri) => boolean): void {
    this.cancel(isGone);
    for (const [file] of [...this.diagnostics]) if (isGone(file)) this.diagnostics.delete(file);
  }

  /** Once, and not on every save. */
  private async complain(reason: string): Promise<void> {
    if (reason === this.lastComplaint) return;
    this.lastComplaint = reason;
    if (await vscode.window.showWarningMessage(withoutLinks(`Buggy could not scan. ${reason}`), "Open Settings"))
      vscode.commands.executeCommand("buggy.settings");
  }
}

/** A notification would make a link of `[text](command:...)`, and the scanned project can choose the text. */
function withoutLinks(message: string): string {
  return message.replaceAll("](", "] (");
}

function isWanted(file: vscode.Uri): boolean {
  return vscode.workspace.getConfiguration("buggy", file).get("scanOnSave", true);
}

function diagnosticsOf(report: ScanReport, file: vscode.Uri): vscode.Diagnostic[] {
  const open = vscode.workspace.textDocuments.find((each) => each.uri.toString() === file.toString());
  const lines = open?.getText().split(/\r?\n/) ?? [];
  const at = (line: number, message: string, severity: vscode.DiagnosticSeverity, code?: string) => {
    const text = lines[line - 1] ?? "";
    const range = new vscode.Range(line - 1, text.length - text.trimStart().length, line - 1, text.length);
    return Object.assign(new vscode.Diagnostic(range, message, severity), { source: "buggy", code });
  };
  const findings = report.findings.map((each) => {
    const message = `${each.call} ${each.observed}\nExpected: ${each.violated}\nRepair: ${each.command}`;
    return at(each.line, message, vscode.DiagnosticSeverity.Error, each.oracle);
  });
  const errors = report.errors.map((each) => {
    const isHere = !each.file || file.path.endsWith(`/${each.file}`);
    const message = `Not scanned: ${isHere ? "" : `${each.file}: `}${each.message}`;
    return at((isHere && each.line) || 1, message, vscode.DiagnosticSeverity.Information);
  });
  return [...findings, ...errors];
}
