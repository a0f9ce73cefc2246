// Show a `SaveQueue`'s pending and failed changes, and warn before the page closes with any pending.

/** @import { SaveQueue } from "./save_queue.js" */
import { createButton, createElement } from "./dom.js";

export class SaveStatus {
  statusLine = createElement(".status", { role: "status" });
  errorList = createElement(".error", { role: "alert" });
  #saves;
  #renderedErrors;

  /** @param {SaveQueue} saves */
  constructor(saves) {
    this.#saves = saves;
    saves.onChange = () => this.#render();
    this.#render();
  }

  #render() {
    const { pendingTitles, message, errors } = this.#saves;
    const pendingText = `${pendingTitles.length} not saved yet: ${pendingTitles.join(", ")}`;
    const isBusy = pendingTitles.length > 0;
    this.statusLine.textContent = isBusy ? pendingText : message;
    this.statusLine.ariaBusy = String(isBusy);
    if (isBusy) addEventListener("beforeunload", this.#confirmUnload);
    else removeEventListener("beforeunload", this.#confirmUnload);
    // A screen reader announces an alert whenever its content is replaced.
    if (errors === this.#renderedErrors) return;
    this.#renderedErrors = errors;
    this.errorList.replaceChildren(...errors.map((error) => createElement("p", {}, error)));
    if (errors.length) {
      this.errorList.append(createButton("Dismiss", "", () => this.#saves.clearErrors()));
    }
  }

  #confirmUnload = (event) => event.preventDefault();
}
