// The Timeline tab: a player above the timeline of a recording's labels and predictions.

/** @import { Workbench } from "./workbench.js" */
import {
  clamp,
  createButton,
  createElement,
  createHint,
  createToolbar,
  formatTime,
} from "./dom.js";
import { isSameLabel, isSameSpan } from "./items.js";
import { Player } from "./player.js";
import { TaskQueue } from "./task_queue.js";
import { Timeline } from "./timeline.js";

const SPEEDS = [0.125, 0.25, 0.5, 1, 2, 4, 8];
const FINISH_TEXT = "Mark as fully labelled";
const REOPEN_TEXT = "✓ Fully labelled: reopen";
const HINT = "Press I where an action starts, and its digit where it ends: the next bout starts " +
  "there. O sets the end first. 0 is “no action”. Click a bout to select it, and drag its edges; " +
  "hold Shift to leave the adjacent bout in position. Shift with ← → moves by a second, and ↑ ↓ " +
  "from bout to bout. F marks the recording as fully labelled, so its predictions are ignored.";

export class TimelineEditor {
  element = createElement("section.editor");
  #navigationKeyHandlers = {
    PageUp: () => this.#openRecording(this.#video - 1),
    PageDown: () => this.#openRecording(this.#video + 1),
  };
  #editingKeyHandlers = {
    ...this.#navigationKeyHandlers,
    " ": () => this.#togglePlayback(),
    ArrowLeft: (event) => this.#stepPlayhead(-1, event),
    ArrowRight: (event) => this.#stepPlayhead(1, event),
    ArrowUp: () => this.#selectAdjacentBout(-1),
    ArrowDown: () => this.#selectAdjacentBout(1),
    I: () => this.#setMarkers({ start: this.#player.frameTime }),
    O: () => {
      const start = this.#markers?.start ?? this.#recording.start;
      this.#setMarkers({ start, end: this.#player.frameTime });
    },
    Escape: () => this.#setMarkers(undefined),
    Enter: () => this.#acceptPrediction(),
    F: () => this.#toggleFinished(),
    Delete: () => this.#removeSelection(),
    Backspace: () => this.#removeSelection(),
    ",": () => this.#changeSpeed(-1),
    ".": () => this.#changeSpeed(1),
    "+": () => this.#zoomTimeline(0.5),
    "=": () => this.#zoomTimeline(0.5),
    "-": () => this.#zoomTimeline(2),
  };
  #workbench;
  #player;
  #timeline = new Timeline(this);
  #video;
  #recording;
  #savedLabels = [];
  #optimisticEdits = new Set(); // drawn over `#savedLabels` until those are reloaded
  #labelQueue = new TaskQueue();
  #predictionQueue = new TaskQueue();
  #markers; // { start, end } of the next bout; without `end`, it ends at the playhead
  #selection; // { item, isLabel }
  #clock = createElement("output.clock");
  #speedText = createElement("output", {}, "1×");
  #playText = createElement("span", {}, "Play");
  #finishText = createElement("span", {}, FINISH_TEXT);
  #recordingSelect = createElement("select", { ariaLabel: "Recording" });

  /** @param {Workbench} workbench */
  constructor(workbench) {
    this.#workbench = workbench;
    this.#player = new Player(workbench.api, {
      onTimeChange: () => this.#renderPlayhead(),
      onError: (error) => workbench.showError(error),
    });
    this.#recordingSelect.append(
      ...workbench.observationNames.map((name, value) => createElement("option", { value }, name)),
    );
    this.#recordingSelect.onchange = () => {
      const video = Number(this.#recordingSelect.value);
      workbench.queueInput(() => this.#openRecording(video));
    };
    const createKeyButton = (text, key, shortcut = key) =>
      createButton(
        text,
        shortcut,
        (event) => workbench.queueInput(() => this.keyHandlers[key]?.(event)),
      );
    const sidebar = createElement(
      ".sidebar",
      {},
      this.#recordingSelect,
      createToolbar(createKeyButton(this.#playText, " ", "Space"), this.#clock),
      createToolbar(
        createKeyButton("Previous frame", "ArrowLeft", "←"),
        createKeyButton("Next frame", "ArrowRight", "→"),
      ),
      createToolbar(
        createKeyButton("Slower", ","),
        createKeyButton("Faster", "."),
        this.#speedText,
      ),
      createToolbar(createKeyButton("Zoom in", "+"), createKeyButton("Zoom out", "-", "−")),
      createToolbar(createKeyButton("Set start", "I"), createKeyButton("Set end", "O")),
      createToolbar(
        createKeyButton("Accept prediction", "Enter"),
        createKeyButton("Remove", "Delete", "Del"),
      ),
      createToolbar(createKeyButton(this.#finishText, "F")),
    );
    this.element.append(this.#player.element, sidebar, this.#timeline.element, createHint(HINT));
  }

  get keyHandlers() {
    return this.#recording ? this.#editingKeyHandlers : this.#navigationKeyHandlers;
  }

  get time() {
    return this.#player.time;
  }

  get position() {
    return { name: this.#workbench.observationNames[this.#video], start: this.time };
  }

  get frameSeconds() {
    return 1 / this.#recording.frameRate;
  }

  /** The selected bout, or else the marked interval, or else 2 s around the playhead. */
  get selectedItem() {
    if (!this.#recording) return undefined;
    const start = Math.max(this.#recording.start, this.time - 1);
    const end = Math.min(this.#recording.end, this.time + 1);
    return this.#selection?.item ?? { video: this.#video, start, end, ...this.#markedInterval };
  }

  /** Undefined unless the markers span at least one frame. */
  get #markedInterval() {
    if (!this.#markers) return undefined;
    const times = [this.#markers.start, this.#markers.end ?? this.#player.frameTime];
    const [start, end] = [Math.min(...times), Math.max(...times)];
    return end - start > this.frameSeconds / 2 ? { start, end } : undefined;
  }

  activate(item) {
    if (item) return this.#openRecording(item.video, item.start ?? 0);
    return this.#openRecording(this.#video ?? 0, this.time);
  }

  deactivate() {
    this.#player.pause();
  }

  refresh() {
    return Promise.all([this.#loadLabels(), this.#loadPredictions()]);
  }

  /** The playhead does not move while a bout is being marked. */
  revealItem(item) {
    if (item.video !== this.#video || !this.#recording) return false;
    if (!this.#markers && !this.#timeline.isVisible(item)) this.scrubTo(item.start ?? 0);
    return true;
  }

  /** Label the marked interval, or else the selected bout. */
  assignLabel(label) {
    const interval = this.#markedInterval;
    if (interval) {
      this.#setMarkers({ start: interval.end });
      return this.#saveMarks([{ item: { video: this.#video, label, ...interval } }]);
    }
    if (!this.#selection) {
      return this.#workbench.saves.setMessage("Set a start with I, or select a bout, first.");
    }
    const { item, isLabel } = this.#selection;
    const old = isLabel ? item : this.#timeline.labels.find((other) => isSameSpan(other, item));
    this.#setMarkers(undefined);
    return this.#saveMarks([{ item: { ...item, label }, old }]);
  }

  getColour(className) {
    return this.#workbench.classBar.getColour(className);
  }

  isSelected(item, isLabel) {
    return this.#selection?.isLabel === isLabel && isSameLabel(this.#selection.item, item);
  }

  selectBout(item, isLabel) {
    this.#selection = { item, isLabel };
    this.#markers = undefined;
    this.#timeline.render();
  }

  scrubTo(time) {
    if (!this.#recording) return;
    this.#player.pause();
    this.#player.seek(time);
  }

  resizeBouts(marks) {
    this.#setMarkers(undefined);
    this.#saveMarks(marks);
  }

  /** The previous recording is closed first, so that it gets no labels if `video` is unreadable. */
  #openRecording(video, time = 0) {
    const workbench = this.#workbench;
    if (video < 0 || video >= workbench.observationNames.length) return;
    const isOpen = video === this.#video && this.#recording;
    this.#recordingSelect.value = this.#video = video;
    this.#markers = this.#selection = undefined;
    workbench.focus();
    if (!isOpen) {
      this.#recording = undefined;
      this.#savedLabels = [];
      this.#timeline.element.hidden = true;
      this.#clock.value = "";
      this.#player.close();
    }
    return workbench.blockInput(async () => {
      const [recording, labels] = await Promise.all([
        workbench.api.request("get_recording", { video }),
        workbench.api.request("get_labels", { video }),
      ]);
      if (video !== this.#video) return;
      [this.#recording, this.#savedLabels] = [recording, labels];
      if (!isOpen) this.#timeline.open(recording);
      this.#timeline.element.hidden = false;
      this.#renderLabels();
      this.#player.open(video, recording, time);
      workbench.clearError();
      workbench.catchErrors(() => this.refresh());
    });
  }

  #loadLabels() {
    return this.#labelQueue.addLatest(async () => {
      const video = this.#video;
      if (!this.#recording) return;
      const labels = await this.#workbench.api.request("get_labels", { video });
      if (video === this.#video) this.#savedLabels = labels;
      this.#renderLabels();
    });
  }

  #loadPredictions() {
    return this.#predictionQueue.addLatest(async () => {
      const [video, { api }] = [this.#video, this.#workbench];
      if (!this.#recording) return;
      // Predicting a timeline may take seconds, and suggestions must not queue behind it.
      const response = await api.queueRequest("get_predictions", { video }, "timeline");
      if (video !== this.#video) return;
      this.#timeline.predictions = response.items;
      this.#finishText.textContent = response.isFinished ? REOPEN_TEXT : FINISH_TEXT;
      this.#timeline.render();
    });
  }

  #renderLabels() {
    let labels = this.#savedLabels;
    for (const { item, old } of [...this.#optimisticEdits].flat()) {
      const replacedLabels = [item, old].filter(Boolean);
      labels = labels.filter((label) => !replacedLabels.some((other) => isSameLabel(other, label)));
      if (item?.video === this.#video) labels.push({ ...item, isUnsaved: true });
    }
    this.#timeline.labels = labels;
    this.#timeline.render();
  }

  /** Each of `marks` has a new `item`, an `old` label to remove, or both. */
  async #saveEdit(marks, action, parameters) {
    const workbench = this.#workbench;
    const [{ item, old }] = marks;
    const title = `${item?.label ?? `remove ${old.label}`} in ${workbench.formatItem(item ?? old)}`;
    this.#optimisticEdits.add(marks);
    this.#renderLabels();
    if (!await workbench.saves.save(title, action, parameters)) this.#optimisticEdits.delete(marks);
    this.#renderLabels();
    workbench.catchErrors(() => this.#loadLabels()).then(() => {
      this.#optimisticEdits.delete(marks);
      this.#renderLabels();
    });
  }

  #saveMarks(marks) {
    return this.#saveEdit(marks, "mark_bouts", { marks });
  }

  /** Accept the selected prediction, or the one at the playhead, and seek to the next. */
  #acceptPrediction() {
    const { predictions } = this.#timeline;
    const isAtPlayhead = ({ start, end }) => start <= this.time && this.time < (end ?? Infinity);
    const item = this.#selection?.isLabel === false
      ? this.#selection.item
      : predictions.find(isAtPlayhead);
    if (!item) return this.#workbench.saves.setMessage("There is no prediction at the playhead.");
    this.#setMarkers(undefined);
    const nextItem = predictions.find((other) => other.start > item.start);
    if (item.end !== null) this.#player.seek(nextItem?.start ?? item.end);
    return this.#saveEdit([{ item }], "accept_prediction", { item });
  }

  #removeSelection() {
    const { saves } = this.#workbench;
    if (!this.#selection) return saves.setMessage("Select a label or a prediction first.");
    const { item, isLabel } = this.#selection;
    this.#setMarkers(undefined);
    if (isLabel) return this.#saveEdit([{ old: item }], "remove_label", { item });
    const title = `remove ${item.label} in ${this.#workbench.formatItem(item)}`;
    return saves.save(title, "reject_prediction", { item });
  }

  #toggleFinished() {
    const [video, { saves, observationNames }] = [this.#video, this.#workbench];
    return saves.save(`finish ${observationNames[video]}`, "toggle_finished", { video });
  }

  #setMarkers(markers) {
    this.#markers = markers;
    this.#selection = undefined;
    this.#timeline.render();
    this.#renderPlayhead();
  }

  #togglePlayback() {
    if (this.#player.isPlaying) this.#player.pause();
    else this.#player.play();
    this.#renderPlayhead();
  }

  /** Move by one frame, or with Shift by one second. `direction` is 1 or -1. */
  #stepPlayhead(direction, event) {
    if (event.shiftKey) this.scrubTo(this.time + direction);
    else this.#player.stepFrames(direction);
  }

  /** A label has priority over a prediction with the same start. */
  #selectAdjacentBout(direction) {
    const bouts = [
      ...this.#timeline.labels.map((item) => ({ item, isLabel: true })),
      ...this.#timeline.predictions.map((item) => ({ item, isLabel: false })),
    ];
    const getDistance = ({ item }) => direction * (item.start - this.time);
    const [nearest] = bouts.filter((bout) => getDistance(bout) > this.#player.toleranceSeconds)
      .sort((first, second) => getDistance(first) - getDistance(second));
    if (!nearest) return;
    this.selectBout(nearest.item, nearest.isLabel);
    this.#player.seek(nearest.item.start);
  }

  #changeSpeed(step) {
    const index = clamp(SPEEDS.indexOf(this.#player.speed) + step, 0, SPEEDS.length - 1);
    this.#player.setSpeed(SPEEDS[index]);
    this.#speedText.value = `${SPEEDS[index]}×`;
  }

  #zoomTimeline(factor) {
    this.#timeline.zoom(factor, this.time);
    this.#renderPlayhead();
  }

  #renderPlayhead() {
    if (!this.#recording) return;
    const startMarker = this.#markers && { start: this.#markers.start, end: this.#markers.start };
    this.#timeline.setPlayhead(this.time, this.#markedInterval ?? startMarker);
    const { frameRate, end } = this.#recording;
    this.#clock.value = `${formatTime(this.time, frameRate > 100 ? 3 : 2)} / ${formatTime(end, 0)}`;
    this.#playText.textContent = this.#player.isPlaying ? "Pause" : "Play";
  }
}
