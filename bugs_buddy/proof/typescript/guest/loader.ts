// Loads the project's modules. Doing so here makes every runtime agree, reaches names that are not exported, and lets
// a changed module be loaded again.

import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Link, Module, Project, Variant } from "./messages.js";
import { probesFor } from "./meter.js";
import { loadPackage, MissingPackage, requireFrom } from "./packages.js";

type Names = Record<string | symbol, unknown>;
type Evaluate = (code: string) => unknown;
type Wrapper = (...given: unknown[]) => () => unknown;

interface Instance {
  module: { exports: Names; require?: unknown };
  evaluate?: Evaluate;
  begun: boolean;
}

export class Loader {
  readonly #project: Project;
  readonly #instances = new Map<string, Instance>();
  readonly #packages = new Map<string, unknown>();
  readonly #waitedFor = new Set<string>();

  constructor(project: Project) {
    this.#project = project;
  }

  /** Returns a loader for the changed project. It shares the modules that the change cannot reach. */
  with({ path, first, last, code }: Variant): Loader {
    const { modules } = this.#project;
    const units = modules[path].units.toSpliced(first, last - first + 1, code ?? "");
    const project = { ...this.#project, modules: { ...modules, [path]: { ...modules[path], units } } };
    const changed = new Loader(project);
    const stale = new Set([path]);
    for (const each of stale) {
      for (const [other, { files }] of Object.entries(modules)) {
        if (Object.values(files).includes(each)) stale.add(other);
      }
    }
    for (const [each, instance] of this.#instances) if (!stale.has(each)) changed.#instances.set(each, instance);
    return changed;
  }

  /** Unlike `require`, it waits for a top-level `await`. */
  async import(path: string): Promise<Names> {
    const instance = this.#instance(path);
    if (!instance.begun && !this.#waitedFor.has(path)) {
      this.#waitedFor.add(path);
      const { eager, files } = this.#project.modules[path];
      for (const each of eager) await (files[each] ? this.import(files[each]) : this.#eagerly(path, each));
      await this.#run(path);
    }
    return instance.module.exports;
  }

  /** Runs code at the top level of a module. */
  evaluate(path: string, code: string): unknown {
    this.#require(path);
    const { evaluate } = this.#instance(path);
    if (!evaluate) throw new ReferenceError(`${path} is used before it has loaded`);
    return evaluate(code);
  }

  #instance(path: string): Instance {
    let instance = this.#instances.get(path);
    if (!instance) {
      this.#instances.set(path, instance = { module: { exports: {} }, begun: false });
      const { is_esm, exports } = this.#project.modules[path];
      if (is_esm) Object.defineProperty(instance.module.exports, "__esModule", { value: true });
      this.#bind(instance.module.exports, path, exports);
    }
    return instance;
  }

  #require(path: string): Names {
    const instance = this.#instance(path);
    if (!instance.begun) void this.#run(path);
    return instance.module.exports;
  }

  #load(importer: string, specifier: string): unknown {
    const file = this.#project.modules[importer].files[specifier];
    if (file) return this.#require(file);
    const key = `${importer}\0${specifier}`;
    if (!this.#packages.has(key)) this.#packages.set(key, loadPackage(specifier, join(this.#project.root, importer)));
    return this.#packages.get(key);
  }

  /** Loads an import. A package that is only re-exported may be missing, since it may hold nothing but types. */
  #eagerly(importer: string, specifier: string): void {
    try {
      this.#load(importer, specifier);
    } catch (error) {
      const { exports, stars } = this.#project.modules[importer];
      const isPassedOn = stars.includes(specifier) || Object.values(exports).some((e) => e.specifier === specifier);
      if (!(isPassedOn && error instanceof MissingPackage)) throw error;
    }
  }

  /** Getters keep the bindings live. A name that is only a type is never read. */
  #bind(names: Names, path: string, links: Record<string, Link>): Names {
    for (const [local, { specifier, name }] of Object.entries(links)) {
      let read: (() => unknown) | undefined;
      const own = (): unknown =>
        (read ??= this.evaluate(path, `() => typeof ${name} === "undefined" ? void 0 : ${name}`) as () => unknown)();
      const get = specifier ? (): unknown => member(this.#load(path, specifier), name) : own;
      Object.defineProperty(names, local, { get, enumerable: true, configurable: true });
    }
    return names;
  }

  #run(path: string): unknown {
    const instance = this.#instance(path);
    if (instance.begun) return;
    instance.begun = true;
    const source = this.#project.modules[path];
    const { module } = instance;
    const file = join(this.#project.root, path);
    const load = (specifier: string): unknown => this.#load(path, specifier);
    const tools = {
      ...probesFor(path),
      scope: (evaluate: Evaluate) => (instance.evaluate = evaluate),
      import: async (
        specifier: string,
      ) => (source.files[specifier] ? this.import(source.files[specifier]) : load(specifier)),
      meta: { url: pathToFileURL(file).href, filename: file, dirname: dirname(file), env: {} },
      element: (type: unknown, props: object | null, ...children: unknown[]) => ({
        type,
        props: { ...props, children },
      }),
    };
    module.require = Object.assign(load, { resolve: (name: string) => requireFrom(file).resolve(name), cache: {} });
    const imports = this.#bind(Object.create(null) as Names, path, source.imports);
    // In a cycle, a module that is waiting for this one runs early only if one of its names is read.
    for (const each of source.eager) if (!this.#waitedFor.has(source.files[each])) this.#eagerly(path, each);
    for (
      const specifier of source.stars.filter((each) => source.files[each] || this.#packages.has(`${path}\0${each}`))
    ) {
      const names = Object.keys(load(specifier) as Names).filter((each) =>
        each !== "default" && !(each in module.exports)
      );
      this.#bind(module.exports, path, Object.fromEntries(names.map((name) => [name, { specifier, name }])));
    }
    const body = compiled(source)(imports, tools, module, module.exports, module.require, file, dirname(file));
    return body.call(source.is_esm ? undefined : module.exports);
  }
}

function member(module: unknown, name: string): unknown {
  const names = module as Names;
  const isEsm = names.__esModule || names[Symbol.toStringTag] === "Module";
  return name === "*" || (name === "default" && !(isEsm && "default" in names)) ? module : names[name];
}

function compiled({ units, is_strict }: Module): Wrapper {
  const start = `${is_strict ? '"use strict";' : ""} __bb.scope((__code) => eval(__code));`;
  const wrapped = (kind: string): Wrapper =>
    new Function(
      "__imports",
      `with (__imports) return ((__bb, module, exports, require, __filename, __dirname) => ${kind} () {${start}\n${
        units.join("\n")
      }\n})(...[...arguments].slice(1))`,
    ) as Wrapper;
  try {
    return wrapped("function");
  } catch {
    return wrapped("async function");
  }
}
