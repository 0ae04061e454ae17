// Gives the code under test a seeded `Math.random` and a fake clock. The clock moves only when it is read or waited on.

const EPOCH = 1_799_841_600_000; // As for Python: noon UTC on 13 January 2027.
const LATER = 1234.567;
const RealDate = Date;
export const realNow = performance.now.bind(performance);
export const realTimeout = setTimeout;
export const realImmediate = setImmediate;

export class Random {
  #state: number;

  constructor(seed: number) {
    this.#state = Math.imul(seed + 1, 0x9e3779b1);
  }

  /** Returns a number from 0 up to 1, made by scrambling a counter. */
  next(): number {
    let bits = (this.#state = (this.#state + 0x9e3779b9) | 0);
    bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  }

  below(limit: number): number {
    return Math.floor(this.next() * limit);
  }

  chance(odds: number): boolean {
    return this.next() < odds;
  }

  pick<T>(items: ArrayLike<T>): T {
    return items[this.below(items.length)];
  }

  /** Calls one of the choices, each as often as its weight says. */
  weighted<T>(...choices: [weight: number, make: () => T][]): T {
    let left = this.next() * choices.reduce((sum, [weight]) => sum + weight, 0);
    return (choices.find(([weight]) => (left -= weight) < 0) ?? choices[0])[1]();
  }

  sample<T>(items: readonly T[], most: number): T[] {
    const ranked = items.map((item) => ({ item, rank: this.next() })).sort((a, b) => a.rank - b.rank);
    return ranked.slice(0, most).map(({ item }) => item);
  }
}

class Timer {
  static count = 0;
  readonly id = ++Timer.count;
  due: number;

  constructor(
    readonly action: () => unknown,
    readonly delay: number,
    readonly repeats: boolean,
  ) {
    this.due = elapsed + delay;
    timers.set(this.id, this);
  }

  ref = (): this => this;
  unref = (): this => this;

  [Symbol.toPrimitive](): number {
    return this.id;
  }
}

const timers = new Map<number, Timer>();
let random = new Random(0);
let elapsed = 0;
let began = 0;

/** Resets the seed, the clock and the timers. Each turn gets a different seed and time of day. */
export function restart(turn: number): void {
  random = new Random(turn);
  elapsed = began = turn * LATER;
  timers.clear();
}

export function secondsWaited(): number {
  return (elapsed - began) / 1000;
}

/** Moves the clock to the next timer and fires it. Returns false if there is none. */
export function fireNextTimer(): boolean {
  if (!timers.size) return false;
  const next = [...timers.values()].reduce((first, each) => (each.due < first.due ? each : first));
  elapsed = Math.max(elapsed, next.due);
  if (next.repeats) next.due += Math.max(next.delay, 1);
  else timers.delete(next.id);
  next.action();
  return true;
}

export function pinClockAndRandom(): void {
  const read = (): number => (elapsed += 0.01);
  const now = (): number => Math.floor(EPOCH + read());
  const starter =
    (repeats: boolean) => (action: (...given: unknown[]) => unknown, delay?: number, ...given: unknown[]): Timer =>
      new Timer(() => action(...given), Math.max(Number(delay) || 0, 0), repeats);
  const stop = (timer: unknown): void => void timers.delete(Number(timer));
  const pinnedDate = new Proxy(RealDate, {
    construct: (date, given, kind): object => Reflect.construct(date, given.length ? given : [now()], kind) as object,
  });
  RealDate.now = now;
  RealDate.prototype.constructor = pinnedDate;
  performance.now = read;
  Math.random = () => random.next();
  const replaced = { setTimeout: starter(false), setInterval: starter(true), clearTimeout: stop, clearInterval: stop };
  Object.assign(globalThis, { Date: pinnedDate, ...replaced });
}
