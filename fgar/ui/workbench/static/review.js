// The Review tab: the active learner's suggestions, one at a time, with their predicted classes.

/** @import { Workbench } from "./workbench.js" */
import { createButton, createElement, createHint, createToolbar, formatConfidence } from "./dom.js";
import { areOverlapping, getItemKey, isSameSpan } from "./items.js";
import { TaskQueue } from "./task_queue.js";

const VIDEO_HEIGHT = 360;
const PREFETCH_COUNT = 3; // suggestions that keep their order, as their videos are already loaded
const HINT = "Press a class's digit, or N to type a name. If the clip shows more than one " +
  "action, press T to label it on the timeline.";

export class ReviewTab {
  element = createElement("section.review");
  keyHandlers = {
    Enter: () => this.#acceptPrediction(),
    " ": () => this.#acceptPrediction(),
    S: () => this.#skipItem(),
  };
  #workbench;
  #suggestions = [];
  #isVerified = false; // whether the server has checked `#suggestions` since the tab was shown
  #skippedItems = [];
  #undoableSkipCount = 0; // skips since the latest label
  #labelledItems = [];
  #unsavedItems = new Set();
  #keysDoneDuringRequest = new Set();
  #refreshQueue = new TaskQueue({ onIdleChange: () => this.#render() });
  #renderedKey;
  #stage = createElement(".stage");
  #sidebar = createElement(".sidebar");

  /** @param {Workbench} workbench */
  constructor(workbench) {
    this.#workbench = workbench;
    this.element.append(this.#stage, this.#sidebar);
  }

  get selectedItem() {
    return this.#isVerified ? this.#suggestions[0] : undefined;
  }

  /** Another tab may have labelled a suggestion, so none is shown until the server verifies it. */
  activate() {
    this.#isVerified = false;
    this.#undoableSkipCount = 0;
    this.#refreshQueue.abort();
    this.#render();
    return this.refresh();
  }

  onIndexReady() {
    this.#suggestions.splice(1);
  }

  /** Request new suggestions. One refit runs at a time, and input never waits for it. */
  refresh() {
    return this.#refreshQueue.addLatest(async (signal) => {
      const { api, saves } = this.#workbench;
      if (!this.#isVerified) await saves.flush();
      this.#keysDoneDuringRequest.clear();
      const excluded = [...this.#skippedItems, ...this.#unsavedItems];
      const prefetched = this.#suggestions.slice(0, PREFETCH_COUNT);
      const suggestions = await api.queueRequest("suggest_items", { excluded, prefetched });
      if (signal.aborted) return;
      this.#suggestions = this.#mergeSuggestions(suggestions, prefetched);
      this.#isVerified = true;
      this.#render();
    });
  }

  assignLabel(label) {
    const { saves, state } = this.#workbench;
    const item = this.selectedItem;
    if (!item) return saves.setMessage("No clip was shown, so nothing was labelled.");
    const origin = state.isIndexReady ? "suggested" : "random";
    const save = saves.save(label, "label_items", { items: [{ ...item, label }], origin });
    this.#unsavedItems.add(item);
    this.#labelledItems.push(item);
    this.#undoableSkipCount = 0;
    this.#removeItem(item);
    return save.then((response) => {
      this.#unsavedItems.delete(item);
      if (!response) this.#restoreItem(item);
    });
  }

  /** Undo the latest skip, which the server does not record. Return whether there was one. */
  undoSkip() {
    if (!this.#undoableSkipCount) return false;
    this.#undoableSkipCount--;
    this.#restoreItem(this.#skippedItems.pop());
    return true;
  }

  revealItem(item, isUndo) {
    const suggestion = this.#labelledItems.findLast((other) => isSameSpan(other, item)) ??
      this.#labelledItems.findLast((other) => areOverlapping(other, item));
    if (suggestion && isUndo) this.#restoreItem(suggestion);
    else if (suggestion) this.#removeItem(suggestion);
    return Boolean(suggestion);
  }

  /** The shown item stays if the request did not include it: the next key is meant for it. */
  #mergeSuggestions(suggestions, prefetched) {
    const shownItem = this.selectedItem;
    const pending = suggestions.filter((item) =>
      !this.#keysDoneDuringRequest.has(getItemKey(item))
    );
    if (!shownItem || prefetched.includes(shownItem)) return pending;
    return [shownItem, ...pending.filter((item) => !areOverlapping(item, shownItem))];
  }

  #acceptPrediction() {
    if (this.selectedItem?.label) return this.assignLabel(this.selectedItem.label);
    this.#workbench.saves.setMessage("There is no prediction to accept.");
  }

  #skipItem() {
    const item = this.selectedItem;
    if (!item) return;
    this.#skippedItems.push(item);
    this.#undoableSkipCount++;
    this.#removeItem(item);
  }

  #removeItem(item) {
    this.#keysDoneDuringRequest.add(getItemKey(item));
    this.#setSuggestions(this.#suggestions.filter((other) => !isSameSpan(other, item)));
  }

  #restoreItem(item) {
    this.#refreshQueue.abort(); // A pending response would omit `item`.
    this.#setSuggestions([item, ...this.#suggestions.filter((other) => !isSameSpan(other, item))]);
  }

  #setSuggestions(suggestions) {
    this.#suggestions = suggestions;
    this.#workbench.catchErrors(() => this.refresh());
    this.#render();
  }

  #render() {
    const [workbench, item] = [this.#workbench, this.selectedItem];
    this.element.ariaBusy = String(!this.#refreshQueue.isIdle);
    if (!item) return this.#renderPlaceholder();
    if (getItemKey(item) !== this.#renderedKey) {
      this.#renderedKey = getItemKey(item);
      this.#stage.replaceChildren(workbench.createClipPlayer(item, VIDEO_HEIGHT));
    }
    for (const nextItem of this.#suggestions.slice(1, 1 + PREFETCH_COUNT)) {
      workbench.api.getClip(nextItem, VIDEO_HEIGHT).catch(() => {});
    }
    const confidence = item.confidence ? formatConfidence(item.confidence) : "";
    const confidenceText = createElement("small", { title: "Confidence" }, confidence);
    const prompt = item.label
      ? ["Is it ", workbench.classBar.createTag(item.label), "? ", confidenceText]
      : ["Which class is it?"];
    const noPredictionReason = workbench.state.isIndexReady
      ? "Predictions appear when two classes have a label."
      : "Clips are chosen at random until the videos are indexed.";
    const queueKey = (key) => () => workbench.queueInput(this.keyHandlers[key]);
    this.#sidebar.replaceChildren(
      createElement(".name", {}, workbench.formatItem(item)),
      createElement(".prediction", {}, ...prompt),
      createToolbar(
        item.label && createButton("Accept", "Enter", queueKey("Enter"), ".primary"),
        createButton("Skip", "S", queueKey("S")),
      ),
      createHint(`${HINT} ${item.label ? "" : noPredictionReason}`),
    );
  }

  #renderPlaceholder() {
    const skipCount = this.#skippedItems.length;
    const text = this.#isVerified && this.#refreshQueue.isIdle
      ? `Everything is labelled${skipCount ? `, or skipped (${skipCount})` : ""}.`
      : "Selecting the next clip…";
    this.#stage.replaceChildren(createHint(text));
    this.#sidebar.replaceChildren();
    this.#renderedKey = undefined;
  }
}
