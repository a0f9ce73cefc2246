// The root view of the Label page: its tabs, its input queue, and the state of the labels.

import { Api } from "./api.js";
import { ClassBar } from "./class_bar.js";
import { ClustersTab } from "./clusters.js";
import { createButton, createElement, createToolbar, formatTime } from "./dom.js";
import { addKeyListener } from "./keys.js";
import { LabelCheckTab } from "./label_check.js";
import { ReviewTab } from "./review.js";
import { SaveQueue } from "./save_queue.js";
import { SaveStatus } from "./save_status.js";
import { SearchTab } from "./search.js";
import { TaskQueue } from "./task_queue.js";
import { TimelineEditor } from "./timeline_editor.js";

// The indexing job, other browser tabs and spreadsheets also change the state.
const POLL_INTERVAL_MS = 1500;
const TABS = [
  { title: "Begin", shortcut: "B", Tab: ClustersTab },
  { title: "Review", shortcut: "R", Tab: ReviewTab },
  { title: "Timeline", shortcut: "T", Tab: TimelineEditor },
  { title: "More like this", shortcut: "M", Tab: SearchTab },
  { title: "Check my labels", shortcut: "C", Tab: LabelCheckTab },
];

/**
 * @typedef {object} Tab
 * @property {HTMLElement} element
 * @property {(item) => any} activate Called when the tab is shown, perhaps with an item to show.
 * @property {(item, isUndo: boolean) => any} revealItem Show the item of an undo or a redo, and
 *   return whether it belongs to this tab.
 * @property {() => void} [deactivate]
 * @property {() => any} [refresh] Called when the labels or predictions may have changed.
 * @property {() => any} [onIndexReady]
 * @property {(label: string) => any} [assignLabel] Label the selection, and return the save.
 * @property {() => boolean} [undoSkip]
 * @property {Record<string, (event?) => any>} [keyHandlers]
 * @property {object} [selectedItem]
 * @property {object} [position] What to restore after a reload.
 */

export class Workbench {
  #tabList = createElement("nav", { role: "tablist" });
  #errorBanner = createElement(".error", { role: "alert" });
  #body = createElement(".body");
  #tabs = new Map();
  /** @type {Tab} */
  #activeTab;
  #inputQueue = new TaskQueue({
    onIdleChange: () => (this.element.ariaBusy = String(!this.#inputQueue.isIdle)),
  });
  #inputCount = 0;
  #listeners = new AbortController();
  #hasError = false;
  #hasInteracted = false;

  static async mount(parent, props) {
    const api = new Api(props.baseUrl);
    const observationNames = await api.request("get_observation_names");
    const workbench = new Workbench(api, observationNames, await api.request("get_state"));
    parent.append(workbench.element);
    workbench.#persistPosition(`position in ${props.storageKey}`);
    workbench.applyProps(props);
    return workbench;
  }

  /** @param {Api} api */
  constructor(api, observationNames, state) {
    this.api = api;
    this.observationNames = observationNames;
    this.state = state;
    this.classBar = new ClassBar(this);
    this.saves = new SaveQueue(api, (response) => {
      this.clearError();
      this.#applyState(response);
    });
    const saveStatus = new SaveStatus(this.saves);
    const brightness = createElement("input", {
      type: "range",
      min: 1,
      max: 6,
      step: 0.25,
      value: 1,
      oninput: () => this.element.style.setProperty("--brightness", brightness.value),
    });
    const toolbar = createToolbar(
      createElement("label", {}, "Brightness", brightness),
      createButton("Undo", "U", () => this.queueInput(() => this.#undoOrRedo("undo"))),
      createButton("Redo", "⇧U", () => this.queueInput(() => this.#undoOrRedo("redo"))),
    );
    const onInteraction = () => (this.#hasInteracted = true);
    this.element = createElement(
      ".workbench",
      { tabIndex: 0, ariaBusy: "false", onpointerdown: onInteraction, onkeydown: onInteraction },
      createElement("header", {}, this.#tabList, toolbar),
      this.classBar.element,
      this.#errorBanner,
      saveStatus.errorList,
      this.#body,
      saveStatus.statusLine,
    );
    for (const { title, Tab } of TABS) this.#tabs.set(title, new Tab(this));
    addKeyListener(this.#onKey, this.#listeners.signal);
    setTimeout(this.#pollState, POLL_INTERVAL_MS);
    this.classBar.render();
  }

  /** Apply the data of a run of the Streamlit page. */
  applyProps({ searchItem, tab }) {
    this.#hasInteracted ||= Boolean(searchItem || tab);
    if (searchItem) this.showTab("More like this", searchItem);
    else if (tab || !this.#activeTab) this.showTab(tab ?? this.#getInitialTab());
    else this.catchErrors(() => this.#activeTab.refresh?.());
  }

  showTab(activeTitle, item) {
    this.#activeTab?.deactivate?.();
    this.#activeTab = this.#tabs.get(activeTitle);
    this.#tabList.replaceChildren(...TABS.map(({ title, shortcut }) => {
      const tab = createButton(
        title,
        shortcut,
        () => this.queueInput(() => this.#switchTab(title)),
      );
      return Object.assign(tab, { role: "tab", ariaSelected: String(title === activeTitle) });
    }));
    this.#body.replaceChildren(this.#activeTab.element);
    this.focus();
    this.catchErrors(() => this.#activeTab.activate(item));
  }

  focus() {
    this.element.focus({ preventScroll: true });
  }

  /** Run the `handler` of a key or a click in input order. Later input does not await its saves. */
  queueInput(handler) {
    this.#inputQueue.add(() => {
      this.#inputCount++;
      this.catchErrors(handler);
    });
  }

  /** Run `task`, and defer input until it ends, so that keys apply to what `task` shows. */
  blockInput(task) {
    const completion = this.catchErrors(task);
    this.#inputQueue.addNext(() => completion);
    return completion;
  }

  /** Run `task`, and show any error that it throws. */
  async catchErrors(task) {
    try {
      return await task();
    } catch (error) {
      this.showError(error);
    }
  }

  showError(error) {
    this.#hasError = true;
    this.#errorBanner.textContent = error.message;
  }

  clearError() {
    this.#hasError = false;
    this.#errorBanner.textContent = this.state.exportError ?? "";
  }

  /** Label the active tab's selection. Return the save, or undefined if nothing is selected. */
  assignLabel(label) {
    return this.#activeTab.assignLabel?.(label);
  }

  formatItem({ video, start, end }) {
    const name = this.observationNames[video];
    if (start === null) return name;
    return `${name} · ${formatTime(start)}–${end === null ? "end" : formatTime(end)}`;
  }

  /** Return a looping video of `item`, which is replaced by the error if it cannot be loaded. */
  createClipPlayer(item, height = 240) {
    const properties = { autoplay: true, muted: true, loop: true, playsInline: true };
    const video = createElement("video", { ...properties, ariaLabel: this.formatItem(item) });
    video.onresize = () => video.classList.toggle("wide", video.videoWidth > 3 * video.videoHeight);
    this.api.getClip(item, height).then(
      ({ url }) => (video.src = url),
      (error) => video.replaceWith(createElement(".unplayable", {}, error.message)),
    );
    return video;
  }

  /** Undo or redo, and show the affected label in the active tab, or else on the timeline. */
  #undoOrRedo(action) {
    if (action === "undo" && this.#activeTab.undoSkip?.()) return;
    const task = async () => {
      const inputCount = this.#inputCount;
      const { item } = await this.saves.save(action, action) ?? {};
      // Later input has priority over navigating to the item.
      if (!item || inputCount !== this.#inputCount) return;
      const isRevealed = await this.#activeTab.revealItem(item, action === "undo");
      if (!isRevealed) this.showTab("Timeline", item);
    };
    // On the timeline a key refers to the time at which it is pressed, so it cannot be deferred.
    return this.#activeTab instanceof TimelineEditor ? task() : this.blockInput(task);
  }

  /** Restore the timeline editor's position after a reload, and store it before the next. */
  #persistPosition(storageKey) {
    const position = JSON.parse(sessionStorage.getItem(storageKey));
    const video = this.observationNames.indexOf(position?.name);
    sessionStorage.removeItem(storageKey);
    this.#hasInteracted = video >= 0;
    if (video >= 0) this.showTab("Timeline", { video, start: position.start });
    const storePosition = () =>
      sessionStorage.setItem(storageKey, JSON.stringify(this.#activeTab.position ?? null));
    addEventListener("pagehide", storePosition, { signal: this.#listeners.signal });
  }

  #getInitialTab() {
    const hasLabels = this.state.classes.some(({ count }) => count);
    return !hasLabels && this.state.isIndexReady ? "Begin" : "Review";
  }

  #switchTab(title) {
    this.showTab(title, this.#activeTab.selectedItem);
    this.element.scrollIntoView({ block: "start" });
  }

  #applyState(state) {
    if (state.revision < this.state.revision) return;
    const isIndexNew = state.isIndexReady && !this.state.isIndexReady;
    const hasChanged = isIndexNew || state.revision > this.state.revision;
    this.state = { ...state, isIndexReady: state.isIndexReady || this.state.isIndexReady };
    if (!this.#hasError) this.#errorBanner.textContent = state.exportError ?? "";
    if (!hasChanged) return;
    this.classBar.render();
    if (isIndexNew) {
      // With an index, the server may crop each video to its tracked subject.
      this.api.clearVideoCache();
      if (this.#hasInteracted) this.catchErrors(() => this.#activeTab.onIndexReady?.());
      else this.showTab(this.#getInitialTab());
    }
    this.catchErrors(() => this.#activeTab.refresh?.());
  }

  #pollState = async () => {
    if (!this.element.isConnected) {
      this.#listeners.abort();
      this.#activeTab?.deactivate?.();
      return;
    }
    const state = await this.catchErrors(() => this.api.request("get_state"));
    if (state) this.#applyState(state);
    setTimeout(this.#pollState, POLL_INTERVAL_MS);
  };

  #onKey = (key, event) => {
    if (!this.element.isConnected) return;
    if (key === "N" || this.#getKeyHandler(key)) event.preventDefault();
    // Auto-repeat may navigate, but must not label clips that the user has not seen.
    if (event.repeat && !key.startsWith("Arrow")) return;
    // The letters after N must reach the name field, so N bypasses the input queue.
    if (key === "N") this.classBar.focusNameInput();
    else this.queueInput(() => this.#getKeyHandler(key)?.(event));
  };

  #getKeyHandler(key) {
    const label = this.classBar.getClassName(key);
    const tab = TABS.find(({ shortcut }) => shortcut === key);
    return this.#activeTab.keyHandlers?.[key] ??
      (label && (() => this.assignLabel(label))) ??
      (tab && (() => this.#switchTab(tab.title))) ??
      (key === "U" ? (event) => this.#undoOrRedo(event.shiftKey ? "redo" : "undo") : undefined);
  }
}
