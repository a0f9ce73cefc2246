// Send changes one at a time, in the order in which they were made.

import { TaskQueue } from "./task_queue.js";

/** A read that is passed to `add` sees every earlier change, and no later one. */
export class SaveQueue extends TaskQueue {
  pendingTitles = [];
  errors = []; // kept until dismissed, as the next change may be saved before they are read
  message = "";
  onChange = () => {};
  #api;
  #onSaved;
  #failureCount = 0;

  /** `onSaved` receives the server's response to each saved change. */
  constructor(api, onSaved = (_response) => {}) {
    super();
    this.#api = api;
    this.#onSaved = onSaved;
  }

  /** Resolve to the server's response once the change is on disk, or to undefined on failure. */
  save(title, action, parameters) {
    const earlierFailureCount = this.#failureCount;
    this.pendingTitles.push(title);
    this.onChange();
    return this.add(async () => {
      let response;
      try {
        // An undo that was meant for a failed change must not revert an earlier change.
        if (action !== "undo" || earlierFailureCount === this.#failureCount) {
          response = await this.#api.request(action, parameters);
        }
      } catch (error) {
        this.#failureCount++;
        this.errors = [...this.errors, `Not saved: ${title}. ${error.message}`];
      }
      this.pendingTitles.shift();
      this.setMessage(response?.message ?? "");
      if (response) this.#onSaved(response);
      return response;
    });
  }

  setMessage(message) {
    this.message = message;
    this.onChange();
  }

  clearErrors() {
    this.errors = [];
    this.onChange();
  }
}
