// Reads and writes the standard streams. On Deno, loading node:fs would take a quarter of a short run.

import process from "node:process";

interface Stream {
  readable: AsyncIterable<Uint8Array>;
  writeSync(bytes: Uint8Array): number;
}

const deno = (globalThis as { Deno?: Record<"stdin" | "stdout" | "stderr", Stream> }).Deno;
const fs = deno ? undefined : process.getBuiltinModule("node:fs");
const [encoder, decoder] = [new TextEncoder(), new TextDecoder()];

export async function readInput(): Promise<string> {
  if (fs) return fs.readFileSync(0, "utf8");
  let text = "";
  for await (const bytes of deno!.stdin.readable) text += decoder.decode(bytes, { stream: true });
  return text;
}

export function write(stream: "stdout" | "stderr", data: string | Uint8Array): void {
  let bytes = typeof data === "string" ? encoder.encode(data) : data;
  while (bytes.length) {
    bytes = bytes.subarray(fs ? fs.writeSync(stream === "stdout" ? 1 : 2, bytes) : deno![stream].writeSync(bytes));
  }
}
