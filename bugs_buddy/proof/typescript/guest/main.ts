// Runs one job. The request comes on standard input, and the result goes to standard output.

import process from "node:process";
import { format } from "node:util";
import { pinClockAndRandom } from "./determinism.js";
import { Exit } from "./false_alarms.js";
import { Loader } from "./loader.js";
import { type Project, RequestError } from "./messages.js";
import { Meter } from "./meter.js";
import { properties } from "./properties.js";
import { passes, replay, searchAgain } from "./replay.js";
import { screen } from "./screen.js";
import { search } from "./search.js";
import { described } from "./snapshot.js";
import { readInput, write } from "./streams.js";
import { settled } from "./subject.js";

const JOBS = { search, search_again: searchAgain, passes, replay, screen, properties, snippet };
const exit = process.exit.bind(process);
const { stringify } = JSON; // The job may leave it patched.

/** Runs a module, and says whether it finished without an exception. */
async function snippet(request: Project & { path: string }): Promise<boolean> {
  try {
    await settled(new Loader(request).import(request.path), Infinity);
    return true;
  } catch (error) {
    write("stderr", `${described(error)}\n`);
    return false;
  }
}

/** Keeps the code under test from ending the process or writing into the job's result. */
function isolateOutputAndExit(showsOutput: boolean): void {
  const say = (text: string | Uint8Array): boolean => {
    if (showsOutput) write("stderr", text);
    return true;
  };
  const print = (...values: unknown[]): unknown => showsOutput && say(`${format(...values)}\n`);
  for (const [name, member] of Object.entries(console)) {
    if (typeof member === "function" && name !== "Console") Object.assign(console, { [name]: print });
  }
  const stream = { write: say, isTTY: false, columns: 120, fd: 2, on: () => stream, once: () => stream };
  for (const name of ["stdout", "stderr"]) Object.defineProperty(process, name, { value: stream });
  process.exit = (code) => {
    throw new Exit(`it called process.exit(${code ?? ""})`);
  };
  for (const event of ["unhandledRejection", "uncaughtException"]) {
    process.on(event, (error) => print(described(error)));
  }
}

const request = JSON.parse(await readInput()) as Project & { job: keyof typeof JOBS; absent?: string };
Meter.mostBytes = request.memory_bytes;
isolateOutputAndExit(request.job === "snippet");
pinClockAndRandom();
try {
  let result: unknown;
  try {
    if (request.absent) throw new RequestError(request.absent);
    result = await JOBS[request.job](request as never);
  } catch (error) {
    if (!request.job.startsWith("search")) throw error;
    // With no result, the function would be blamed for ending the process.
    result = error instanceof RequestError
      ? { error: error.message }
      : { notes: [`The search itself failed. ${described(error)}`] };
  }
  write("stdout", stringify(result));
} catch (error) {
  write("stderr", `${error instanceof Error ? error.stack : described(error)}\n`);
}
exit(0);
