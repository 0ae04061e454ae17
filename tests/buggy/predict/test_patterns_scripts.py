"""Each sample marks the lines that must be reported with `// !pattern`. Every other line is a correct twin."""

import pytest

from tests.buggy.predict.test_patterns_python import marked, reported

pytest.importorskip("tree_sitter_typescript", reason="The typescript extra is not installed.")

SAMPLES = {
    "nulls.js": """
function lookup(users, name) {
  for (const user of users) if (user.name === name) return user;
  return null;
}
const prices = new Map();
const name = (users, id) => users.find((user) => user.id === id).name; // !null_reference
const safeName = (users, id) => users.find((user) => user.id === id)?.name;
const year = (text) => text.match(/(\\d+)/)[1]; // !null_reference
const price = (key) => prices.get(key).amount; // !null_reference
const knownPrice = (key) => (prices.has(key) ? prices.get(key).amount : 0);
const email = (users) => lookup(users, "a").email; // !null_reference
const text = (page) => page.find("p").text();
function age(users) {
  const user = users.find((each) => each.active);
  return user.age; // !null_reference
}
function checkedAge(users) {
  const user = users.find((each) => each.active);
  if (!user) return 0;
  return user.age;
}
function destructured(text) {
  const [, digits] = /(\\d+)/.exec(text); // !null_reference
  return digits;
}
function inverted(user) {
  if (user === null && user.name) return 1; // !null_reference
  return user !== null && user.name;
}
function looped(users) {
  let user = null;
  for (user of users) console.log(user.name.match(/^ */)[0]);
}
function always(users) {
  let best;
  if (users.length) best = users[0];
  else best = {};
  return best.name;
}
""",
    "typed.ts": """
export function shout(name: string | null): string {
  return name.toUpperCase(); // !null_reference
}
export function size(items?: number[]): number {
  return items.length; // !null_reference
}
export function safeSize(items?: number[], done: (error: Error | null) => void = () => {}): number {
  done.call(null, null);
  return items ? items.length : 0;
}
function internal(text: string): string {
  return text.match(/a/)[0];
}
export function vouched(table: Map<string, string>): number {
  return table.get("a")!.length;
}
export function unvouched(table: Map<string, string>): number {
  return table.get("a").length; // !null_reference
}
let limit = 1;
limit = "2"; // !type_mismatch
const count: number = "3"; // !type_mismatch
export function double(value: number): number {
  return "twice"; // !type_mismatch
}
export function add(text: string, value: number): number {
  if (text === value) return 0; // !type_mismatch
  double("2"); // !type_mismatch
  console.log("value: " + value, double(2), text.toUpperCase());
  return text * 2; // !type_mismatch
}
""",
    "mismatches.js": """
const half = "five" / 2; // !type_mismatch
const digit = (text) => text - "0";
const label = (items) => "items: " + items.length;
const isText = (value) => typeof value === "strnig"; // !type_mismatch
const isEmpty = (items) => items.length === "0"; // !type_mismatch
const isBad = (value) => value === NaN; // !logic_error
""",
    "bounds.js": """
function loops(xs) {
  for (let i = 0; i <= xs.length; i++) console.log(xs[i]); // !off_by_one
  for (let i = 0; i < xs.length; i++) console.log(xs[i]);
  for (let i = 0; i <= xs.length - 1; i++) console.log(xs[i]);
  for (let i = 0; i <= xs.length; i++) console.log(xs.slice(0, i));
  for (let i = 1; i <= xs.length; i++) console.log(xs[i - 1]);
  for (let i = xs.length; i >= 0; i--) console.log(xs[i]); // !off_by_one
  for (let i = xs.length - 1; i >= 0; i--) console.log(xs[i]);
  for (let i = 0; i < xs.length; i++) console.log(xs[i + 1] - xs[i]); // !off_by_one
  for (let i = 0, n = xs.length; i <= n; i++) console.log(xs[i]); // !off_by_one
}
const last = (xs) => xs[xs.length]; // !off_by_one
const rightLast = (xs) => xs[xs.length - 1];
const append = (xs) => (xs[xs.length] = 1);
""",
    "races.js": """
const fs = require("fs");
let total = 0;
const cache = new Map();
async function add(fetchAmount) {
  total += await fetchAmount(); // !race_condition
}
async function addSafely(fetchAmount) {
  const amount = await fetchAmount();
  total += amount;
}
async function sum(jobs) {
  let mine = 0;
  for (const job of jobs) mine += await job();
  await Promise.all(jobs.map(async (job) => {
    mine += await job(); // !race_condition
  }));
}
async function load(key, fetchOne) {
  if (!cache.has(key)) {
    cache.set(key, await fetchOne(key));
  }
}
class Wallet {
  async add(amount) {
    const before = this.balance;
    await this.log(amount);
    this.balance = before + amount; // !race_condition
  }
  async addSafely(amount) {
    await this.mutex.runExclusive(async () => {
      const before = this.balance;
      await this.log(amount);
      this.balance = before + amount;
    });
  }
}
function make(path) {
  if (!fs.existsSync(path)) fs.mkdirSync(path); // !race_condition
  if (fs.existsSync(path)) return fs.readFileSync(path);
}
""",
    "leaks.js": """
const fs = require("fs");
function head(path, buffer) {
  const fd = fs.openSync(path, "r"); // !resource_leak
  fs.readSync(fd, buffer);
}
function carefulHead(path, buffer) {
  const fd = fs.openSync(path, "r");
  try {
    return fs.readSync(fd, buffer);
  } finally {
    fs.closeSync(fd);
  }
}
async function read(path) {
  const file = await fs.promises.open(path); // !resource_leak
  return await file.readFile();
}
async function query(pool) {
  const client = await pool.connect(); // !resource_leak
  return client.query("select 1");
}
function write(path) {
  const out = fs.createWriteStream(path); // !resource_leak
  out.write("a");
}
function copy(source, path) {
  const out = fs.createWriteStream(path);
  source.pipe(out);
}
""",
    "others.jsx": """
// eval(text), and catch (error) {}
export function run(text, redis) {
  eval(text); // !eval_exec
  new Function("a", text); // !eval_exec
  setTimeout("tick(" + text + ")", 1); // !eval_exec
  setTimeout(() => redis.eval(text), 1);
  return <p>eval(text) {"eval(text)"}</p>;
}
export function swallow(job) {
  try { job(); } catch (error) {} // !broad_exception
  try { job(); } catch { return null; } // !broad_exception
  job().catch(() => {}); // !broad_exception
  try { job(); } catch (error) { if (error.code !== "ENOENT") throw error; }
  job().catch((error) => job.fail(error));
}
""",
}


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    return reported(SAMPLES, tmp_path_factory.mktemp("project"))


@pytest.mark.parametrize("path", SAMPLES)
def test_faulty_lines_are_reported_and_their_twins_are_not(findings, path):
    assert findings[path] == marked(SAMPLES[path])
