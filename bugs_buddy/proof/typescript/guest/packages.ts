// Loads installed packages and built-in modules, through the runtime's own `require`.

import { dirname, join } from "node:path";
import process from "node:process";

export class MissingPackage extends Error {}

/** `node:module` is loaded only here, since it is slow to load and much code imports no package. */
export function requireFrom(file: string): NodeJS.Require {
  return process.getBuiltinModule("node:module").createRequire(file);
}

export function loadPackage(specifier: string, importer: string): unknown {
  const require = requireFrom(importer);
  let file;
  try {
    file = require.resolve(specifier);
  } catch {
    file = onlyForImport(specifier, importer);
  }
  if (file) return require(file);
  const cure = specifier.startsWith(".") ? "There is no such file." : "Run `npm install`.";
  throw new MissingPackage(`Cannot find ${JSON.stringify(specifier)}. ${cure}`);
}

/** `require` can load an ES module, but does not look under the "import" condition. */
function onlyForImport(specifier: string, importer: string): string | undefined {
  const { existsSync, readFileSync } = process.getBuiltinModule("node:fs");
  const [, name, rest] = /^((?:@[^/]+\/)?[^/]*)(.*)$/s.exec(specifier) ?? ["", "", ""];
  for (let folder = dirname(importer); folder !== dirname(folder); folder = dirname(folder)) {
    const home = join(folder, "node_modules", name);
    if (!existsSync(join(home, "package.json"))) continue;
    const { exports } = JSON.parse(readFileSync(join(home, "package.json"), "utf8")) as { exports?: unknown };
    const file = exported(exports, `.${rest}`);
    return file && join(home, file);
  }
}

function exported(map: unknown, subpath: string): string | undefined {
  if (typeof map === "string") return map;
  for (const [key, inner] of Object.entries(map ?? {})) {
    const [start, end] = key.split("*");
    const fitsPattern = key.includes("*") && subpath.startsWith(start) && subpath.endsWith(end);
    const isWanted = fitsPattern || key === subpath || /^(import|node|default|\d+)$/.test(key);
    const file = isWanted ? exported(inner, subpath) : undefined;
    if (file) return fitsPattern ? file.replace("*", subpath.slice(start.length, subpath.length - end.length)) : file;
  }
}
