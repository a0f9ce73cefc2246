// The root view of the Set up page: a shape editor on a video, above the table of observations.

import { Api } from "./api.js";
import { createElement } from "./dom.js";
import { addKeyListener } from "./keys.js";
import { ObservationTable } from "./observation_table.js";
import { Player } from "./player.js";
import { SaveQueue } from "./save_queue.js";
import { SetupControls } from "./setup_controls.js";
import { ShapeEditor } from "./shape_editor.js";
import {
  containsCentre,
  formatShape,
  getCellChanges,
  isLargeEnough,
  MIN_ARENA_PIXELS,
} from "./shapes.js";
import { TaskQueue } from "./task_queue.js";
import { TrackOverlay } from "./track_overlay.js";

const TOOLS = { A: "arena", G: "grid", C: "circle", R: "rectangle", P: "polygon", L: "ruler" };
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** An entry is a row of the table: { key, cells, error }. */
export class Setup {
  state;
  videos; // the distinct values of the `video` column
  video; // the one of `videos` that is shown
  recording;
  #selectedKey;
  #recordingKey;
  #recordingQueue = new TaskQueue();
  #storageKey;
  #saves;
  #listeners = new AbortController();
  keyHandlers = {
    ...mapValues(TOOLS, (tool) => () => this.#toggleTool(tool)),
    ...mapValues(ARROWS, (direction) => (event) => this.editor.nudge(direction, event.shiftKey)),
    Enter: () => this.editor.addPoint(),
    Escape: () => this.editor.tool ? this.#setTool(undefined) : this.selectShape(undefined),
    N: (event) => this.editor.selectNextShape(event.shiftKey ? -1 : 1),
    K: () => this.editor.selectNextCorner(),
    Z: () => this.editor.toggleZoom(),
    Delete: () => this.#removeShape(),
    Backspace: () => this.#removeShape(),
    " ": () => this.#togglePlayback(),
    ",": () => this.recording && this.player.stepFrames(-1),
    ".": () => this.recording && this.player.stepFrames(1),
    "-": () => this.seek(this.player.time - 1),
    "+": () => this.seek(this.player.time + 1),
    "=": () => this.seek(this.player.time + 1),
    I: () => this.#setTimeCell("start"),
    O: () => this.#setTimeCell("end"),
    PageUp: () => this.openVideo(this.videos[this.videos.indexOf(this.video) - 1]),
    PageDown: () => this.openVideo(this.videos[this.videos.indexOf(this.video) + 1]),
    T: () => this.table.focusCell(this.state.entries.indexOf(this.activeEntries[0]), "subject"),
    U: (event) => this.applyEdit("Undo", event.shiftKey ? "redo" : "undo"),
    S: () => this.applyEdit("Save", "save_table"),
  };

  static async mount(parent, props) {
    const api = new Api(props.baseUrl);
    const setup = new Setup(api, props, await api.request("refresh_draft"));
    parent.append(setup.element);
    return setup;
  }

  /** @param {Api} api */
  constructor(api, { baseUrl, storageKey, setTriggerValue }, state) {
    this.api = api;
    this.setTriggerValue = setTriggerValue;
    this.#saves = new SaveQueue(api);
    this.player = new Player(api, {
      onTimeChange: () => this.#renderTime(),
      onError: (error) => this.controls.showVideoError(error.message),
    });
    this.editor = new ShapeEditor(this, this.player.element);
    this.trackOverlay = new TrackOverlay(this);
    this.table = new ObservationTable(this);
    this.controls = new SetupControls(this, this.#saves);
    this.element = createElement(".workbench.setup", {}, ...this.controls.elements);
    const { signal } = this.#listeners;
    addKeyListener(this.#onKey, signal);
    const sendUncommittedCell = () => {
      const changes = this.table.uncommittedChanges;
      if (changes) navigator.sendBeacon(`${baseUrl}set_cells`, JSON.stringify({ changes }));
    };
    addEventListener("pagehide", sendUncommittedCell, { signal });
    this.#storageKey = `video in ${storageKey}`;
    this.video = sessionStorage.getItem(this.#storageKey);
    this.#applyState(state);
  }

  /** The entries of the video that is shown. */
  get videoEntries() {
    return this.state.entries.filter(({ cells }) => (cells.video ?? "") === this.video);
  }

  /** A video's only entry is always selected. */
  get selectedEntry() {
    const entries = this.videoEntries;
    return entries.length === 1 ? entries[0] : entries.find(({ key }) => key === this.#selectedKey);
  }

  /** The selected entry, or else all entries of the video. */
  get activeEntries() {
    return this.selectedEntry ? [this.selectedEntry] : this.videoEntries;
  }

  /** Apply the data of a run of the Streamlit page, which may follow the end of tracking. */
  applyProps({ setTriggerValue }) {
    this.setTriggerValue = setTriggerValue;
    this.trackOverlay.loadTracks();
  }

  /** Save an edit of the draft, and resolve to the response, or to undefined on failure. */
  async applyEdit(title, action, parameters) {
    const saves = this.#saves;
    if (saves.isIdle) saves.clearErrors();
    this.controls.showResult({});
    const response = await saves.save(title, action, parameters);
    const reloadState = () => this.api.request("refresh_draft").catch(() => this.state);
    const state = response ?? await saves.add(reloadState);
    // While later edits are pending, the page is newer than `state`.
    if (saves.isIdle) this.#applyState(state);
    if (response) this.controls.showResult(response);
    return response;
  }

  /** `changes` maps an entry's key to its new cells, by column. */
  setCells(title, changes) {
    for (const { key, cells } of this.state.entries) Object.assign(cells, changes[key]);
    if (Object.values(changes).some((cells) => cells.video)) {
      const entry = this.state.entries.find(({ key }) => key === this.#selectedKey);
      this.video = entry?.cells.video ?? this.video;
    }
    this.#render();
    return this.applyEdit(title, "set_cells", { changes });
  }

  openVideo(video) {
    if (video === undefined) return;
    this.video = video;
    this.selectShape(undefined);
    this.table.scrollToRow(this.state.entries.indexOf(this.videoEntries.at(-1)));
    this.table.scrollToRow(this.state.entries.indexOf(this.videoEntries[0]));
    this.#loadRecording();
  }

  selectEntry(entry) {
    [this.video, this.#selectedKey] = [entry.cells.video ?? "", entry.key];
    this.editor.setEntries(this.videoEntries);
    const isEntryArena = ({ column, owners }) => column === "crop" && owners.includes(entry);
    this.editor.selectShape(this.editor.shapes.find(isEntryArena));
    this.#render();
    this.#loadRecording();
  }

  selectShape(shape) {
    if (!shape?.owners.includes(this.selectedEntry)) this.#selectedKey = shape?.owners[0].key;
    this.editor.selectShape(shape);
    this.#render();
    if (shape) this.table.scrollToRow(this.state.entries.indexOf(this.selectedEntry));
  }

  /** Add one drawn shape, or every arena of a grid. */
  addShapes(shapes) {
    const isArena = shapes[0].column === "crop";
    if (!shapes.every(isLargeEnough)) {
      const error = isArena
        ? `An arena must be at least ${MIN_ARENA_PIXELS} pixels wide and high.`
        : "The shape has no area.";
      return this.controls.showResult({ error });
    }
    this.#setTool(undefined);
    if (!isArena) return this.#addZoneOrRuler(shapes[0]);
    this.selectShape(undefined);
    const crops = shapes.map(formatShape);
    this.applyEdit("Add arenas", "add_arenas", { video: this.video, crops });
  }

  /** Set the selected zone's name, or the ruler's length. */
  renameShape(name) {
    const { selectedShape, shapes } = this.editor;
    if (!selectedShape || selectedShape.name === name) return;
    selectedShape.name = name;
    this.setCells("Rename", getCellChanges([selectedShape], shapes));
  }

  seek(time) {
    if (this.recording) this.player.seek(time);
  }

  /** A zone belongs to the entries of the arena around it, and a ruler to all of the video. */
  #addZoneOrRuler(shape) {
    const { shapes } = this.editor;
    const arenas = shapes.filter(({ column, coordinates }) =>
      column === "crop" && containsCentre(coordinates, shape)
    );
    const arena = arenas.find(({ owners }) => owners.includes(this.selectedEntry)) ?? arenas[0];
    const isRuler = shape.column === "ruler";
    shape.owners = isRuler ? this.videoEntries : arena?.owners ?? this.videoEntries;
    const otherShapes = shapes.filter(({ column }) => !isRuler || column !== "ruler");
    const zones = shapes.filter(({ column }) => column === "zones");
    if (!isRuler) shape.name = `zone ${new Set(zones.map(({ name }) => name)).size + 1}`;
    this.setCells("Draw", getCellChanges([shape], [...otherShapes, shape]));
    this.selectShape(this.editor.shapes.find((other) => formatShape(other) === formatShape(shape)));
    this.controls.focusShapeName();
  }

  #removeShape() {
    const { selectedShape: shape, shapes } = this.editor;
    if (!shape) return;
    this.selectShape(undefined);
    const keys = shape.owners.map(({ key }) => key);
    if (shape.column === "crop") this.applyEdit("Delete the arena", "remove_arena", { keys });
    else {this.setCells(
        "Delete",
        getCellChanges([shape], shapes.filter(({ id }) => id !== shape.id)),
      );}
  }

  /** Set the active entries' `column` to the time of the frame on screen. */
  #setTimeCell(column) {
    if (!this.recording) return;
    // Rounding down keeps that frame at or after the stored time.
    const cells = { [column]: String(Math.floor(1000 * this.player.frameTime + 1e-6) / 1000) };
    const changes = Object.fromEntries(this.activeEntries.map(({ key }) => [key, cells]));
    this.setCells(`Set the ${column}`, changes);
  }

  #toggleTool(tool) {
    this.#setTool(this.editor.tool === tool ? undefined : tool);
  }

  #setTool(tool) {
    this.editor.setTool(tool);
    this.controls.render();
  }

  #togglePlayback() {
    if (this.player.isPlaying) this.player.pause();
    else if (this.recording) this.player.play();
    this.#renderTime();
  }

  #applyState(state) {
    const videoIndex = Math.max(0, this.videos?.indexOf(this.video) ?? 0);
    this.state = state;
    this.videos = [...new Set(state.entries.map(({ cells }) => cells.video ?? ""))];
    if (!this.videos.includes(this.video)) {
      this.video = this.videos[videoIndex] ?? this.videos.at(-1);
    }
    this.#render();
    this.#loadRecording();
    this.trackOverlay.loadTracks();
  }

  #render() {
    this.editor.setEntries(this.videoEntries);
    this.table.render();
    this.trackOverlay.renderSummary();
    this.controls.render();
  }

  #renderTime() {
    this.controls.renderTime();
    this.trackOverlay.renderTracks();
  }

  /** Open the active entry's video with its frame rate and timestamps, unless it is open. */
  #loadRecording() {
    const { video = "", true_rate = "", timestamps = "", start } = this.activeEntries[0].cells;
    const parameters = { video, true_rate, timestamps };
    if (JSON.stringify(parameters) === this.#recordingKey) return;
    [this.#recordingKey, this.recording] = [JSON.stringify(parameters), undefined];
    sessionStorage.setItem(this.#storageKey, this.video);
    this.player.close();
    this.controls.showVideoError("");
    this.#recordingQueue.abort();
    this.#recordingQueue.addLatest(async (signal) => {
      try {
        const recording = await this.api.request("get_recording", parameters);
        if (signal.aborted) return;
        this.editor.open(this.recording = recording);
        this.player.open(recording.index, recording, Number(start) || 0);
        this.trackOverlay.loadTracks();
        this.controls.render();
      } catch (error) {
        if (!signal.aborted) this.controls.showVideoError(error.message);
      }
    });
  }

  #onKey = (key, event) => {
    if (!this.element.isConnected) {
      this.player.pause();
      return this.#listeners.abort();
    }
    const isSliderFocused = event.composedPath()[0].type === "range";
    const canNudge = !isSliderFocused && (this.editor.tool || this.editor.selectedShape);
    if (!Object.hasOwn(this.keyHandlers, key) || (key in ARROWS && !canNudge)) return;
    event.preventDefault();
    this.keyHandlers[key](event);
  };
}

function mapValues(object, transform) {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, transform(value)]));
}
