// The one mechanism that orders asynchronous work: input, saves, requests and seeks.

/** Runs tasks one at a time, first in, first out. A task starts synchronously if none is running. */
export class TaskQueue {
  #waiting = [];
  #isRunning = false;
  #controller = new AbortController();
  #lockName;
  #onIdleChange;

  /**
   * Queues with the same `lockName` exclude each other across browser tabs, where the page is a
   * secure context. `onIdleChange` is called whenever `isIdle` changes.
   */
  constructor({ lockName = "", onIdleChange = () => {} } = {}) {
    this.#lockName = lockName;
    this.#onIdleChange = onIdleChange;
  }

  get isIdle() {
    return !this.#isRunning;
  }

  get hasWaitingTask() {
    return this.#waiting.length > 0;
  }

  /** Append `task`, which receives an `AbortSignal`, and return a promise of its result. */
  add(task) {
    return this.#insert(this.#waiting.length, task);
  }

  /** Like `add`, but `task` runs before all waiting tasks. */
  addNext(task) {
    return this.#insert(0, task);
  }

  /** Like `add`, but `task` replaces the last waiting task, whose caller shares its result. */
  addLatest(task) {
    if (!this.hasWaitingTask) return this.add(task);
    return Object.assign(this.#waiting.at(-1), { task, signal: this.#controller.signal }).promise;
  }

  /** Abort the signal of every task added so far. Each task decides what to discard. */
  abort() {
    this.#controller.abort();
    this.#controller = new AbortController();
  }

  /** Return a promise that resolves when every task added so far has ended. */
  flush() {
    return this.add(() => {});
  }

  #insert(index, task) {
    const entry = { task, signal: this.#controller.signal, ...Promise.withResolvers() };
    this.#waiting.splice(index, 0, entry);
    if (this.isIdle) this.#drain();
    return entry.promise;
  }

  async #drain() {
    this.#isRunning = true;
    this.#onIdleChange();
    while (this.hasWaitingTask) {
      const { task, signal, resolve, reject } = this.#waiting.shift();
      try {
        resolve(await this.#runWithLock(() => task(signal)));
      } catch (error) {
        reject(error);
      }
    }
    this.#isRunning = false;
    this.#onIdleChange();
  }

  #runWithLock(task) {
    if (!this.#lockName || !navigator.locks) return task();
    return navigator.locks.request(`fgar ${this.#lockName}`, task);
  }
}
