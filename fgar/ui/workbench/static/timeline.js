// Labels and predictions in a zoomable time window, below an overview of the whole recording.

/** @import { TimelineEditor } from "./timeline_editor.js" */
import { clamp, createElement, formatTime } from "./dom.js";
import { isSameLabel } from "./items.js";

const TICK_SECONDS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200];
const INITIAL_WINDOW_SECONDS = 60;
const MIN_WINDOW_SECONDS = 1;

export class Timeline {
  labels = [];
  predictions = [];
  #editor;
  #recording = { start: 0, end: 1 };
  #windowStart = 0;
  #windowSeconds = 1;
  #draggedMarks = [];
  #overview = createElement(".overview");
  #windowFrame = createElement(".window");
  #ruler = createElement(".ruler");
  #labelRows = createElement(".bout-rows.labels");
  #predictionRows = createElement(".bout-rows.predictions");
  #playhead = createElement(".playhead");
  #markedInterval = createElement(".marked-interval");
  #viewport = createElement(".viewport", {}, this.#ruler, this.#labelRows, this.#predictionRows);

  /** @param {TimelineEditor} editor Receives each seek, selection and resize. */
  constructor(editor) {
    this.#editor = editor;
    this.#viewport.append(this.#markedInterval, this.#playhead);
    this.element = createElement(".timeline", {}, this.#overview, this.#viewport);
    this.#viewport.onpointerdown = (event) =>
      trackDrag(event, this.#viewport, (x) => editor.scrubTo(this.#getTimeAt(x)));
    this.#overview.onpointerdown = (event) =>
      trackDrag(event, this.#overview, (x) => {
        editor.scrubTo(this.#recording.start + getFractionAt(this.#overview, x) * this.#duration);
      });
    this.#viewport.addEventListener("wheel", this.#onWheel, { passive: false });
  }

  get #duration() {
    return this.#recording.end - this.#recording.start;
  }

  get #windowEnd() {
    return this.#windowStart + this.#windowSeconds;
  }

  open(recording) {
    this.#recording = recording;
    this.labels = this.predictions = [];
    this.#setWindow(recording.start, INITIAL_WINDOW_SECONDS);
  }

  isVisible(item) {
    const { start, end } = this.#getSpan(item);
    return end > this.#windowStart && start < this.#windowEnd;
  }

  /** Multiply the window's length by `factor`, keeping `anchorTime` at its screen position. */
  zoom(factor, anchorTime) {
    const seconds = clamp(this.#windowSeconds * factor, MIN_WINDOW_SECONDS, this.#duration);
    const offset = (anchorTime - this.#windowStart) * seconds / this.#windowSeconds;
    this.#setWindow(anchorTime - offset, seconds);
  }

  /** Move the playhead, and scroll the window if `time` is outside it. */
  setPlayhead(time, markedInterval) {
    if (time < this.#windowStart || time > this.#windowEnd) {
      const fraction = time < this.#windowStart ? 0.9 : 0.1;
      this.#setWindow(time - this.#windowSeconds * fraction, this.#windowSeconds);
    }
    this.#positionPlayhead(time);
    this.#markedInterval.hidden = !markedInterval;
    if (markedInterval) this.#positionElement(this.#markedInterval, markedInterval);
  }

  render() {
    this.#renderRuler();
    this.#renderBouts(this.#labelRows, this.labels, "Labels");
    this.#renderBouts(this.#predictionRows, this.predictions, "Predictions");
    const visibleSpan = { start: this.#windowStart, end: this.#windowEnd };
    const bars = this.labels.map((item) => {
      const bar = createElement("i", { style: { "--colour": this.#editor.getColour(item.label) } });
      return this.#positionElement(bar, this.#getSpan(item), this.#recording);
    });
    this.#positionElement(this.#windowFrame, visibleSpan, this.#recording);
    this.#overview.replaceChildren(...bars, this.#windowFrame);
  }

  #setWindow(start, seconds) {
    const recording = this.#recording;
    this.#windowSeconds = Math.min(seconds, this.#duration);
    this.#windowStart = clamp(start, recording.start, recording.end - this.#windowSeconds);
    this.render();
  }

  #renderRuler() {
    const step = TICK_SECONDS.find((seconds) => seconds > this.#windowSeconds / 12) ??
      TICK_SECONDS.at(-1);
    const ticks = [];
    for (let i = Math.ceil(this.#windowStart / step); i * step < this.#windowEnd; i++) {
      const tick = createElement("span", {}, formatTime(i * step, step < 1 ? 1 : 0));
      ticks.push(this.#positionElement(tick, { start: i * step, end: (i + 1) * step }));
    }
    this.#ruler.replaceChildren(...ticks);
  }

  /** Put each bout in the first row in which it overlaps no other. */
  #renderBouts(container, items, title) {
    const rowEnds = [];
    const bouts = [];
    const isLabel = container === this.#labelRows;
    for (const item of items.toSorted((first, second) => first.start - second.start)) {
      const { start, end } = this.#getSpan(item);
      let row = rowEnds.findIndex((rowEnd) => rowEnd <= start + 0.0005);
      if (row < 0) row = rowEnds.length;
      rowEnds[row] = end;
      if (this.isVisible(item)) bouts.push(this.#createBout(item, row, isLabel));
    }
    container.style.setProperty("--rows", Math.max(rowEnds.length, 1));
    container.replaceChildren(createElement("small", {}, title), ...bouts);
  }

  #createBout(item, row, isLabel) {
    // A drag has its own state, as new predictions may cause a render in the middle of it.
    const draggedMark = isLabel && this.#draggedMarks.find(({ old }) => isSameLabel(old, item));
    const span = this.#getSpan(draggedMark ? draggedMark.item : item);
    const style = { "--colour": this.#editor.getColour(item.label), "--row": row };
    const times = `${formatTime(span.start, 2)}–${formatTime(span.end, 2)}`;
    const title = [item.label, times, item.group].filter(Boolean).join(", ");
    const bout = createElement(".bout", { style, title }, createElement("span", {}, item.label));
    bout.classList.toggle("selected", this.#editor.isSelected(item, isLabel));
    bout.classList.toggle("unsaved", Boolean(item.isUnsaved));
    bout.onpointerdown = () => this.#editor.selectBout(item, isLabel);
    if (isLabel) bout.append(this.#createEdge(item, "start"), this.#createEdge(item, "end"));
    return this.#positionElement(bout, span);
  }

  #createEdge(item, side) {
    const onpointerdown = (event) => {
      event.stopPropagation();
      this.#dragEdge(event, item, side);
    };
    return createElement(`.edge.${side}`, { onpointerdown });
  }

  /** Drag the `side` ("start" or "end") of a label. Adjacent bouts follow unless Shift is held. */
  async #dragEdge(event, draggedItem, side) {
    const { frameSeconds } = this.#editor;
    const initialTime = this.#getSpan(draggedItem)[side];
    const oppositeSide = side === "start" ? "end" : "start";
    const isOtherGroup = ({ group }) => group && draggedItem.group && group !== draggedItem.group;
    const isAdjacent = (item) =>
      !event.shiftKey && !isOtherGroup(item) &&
      Math.abs(this.#getSpan(item)[oppositeSide] - initialTime) < frameSeconds / 2;
    const itemsBySide = { [side]: [draggedItem], [oppositeSide]: this.labels.filter(isAdjacent) };
    // Every bout keeps at least one frame.
    const minTimes = itemsBySide.end.map((item) => this.#getSpan(item).start + frameSeconds);
    const maxTimes = itemsBySide.start.map((item) => this.#getSpan(item).end - frameSeconds);
    const minTime = Math.max(this.#recording.start, ...minTimes);
    const maxTime = Math.min(this.#recording.end, ...maxTimes);
    let time = initialTime;
    await trackDrag(event, this.#viewport, (x) => {
      if (x === event.clientX && time === initialTime) return;
      time = clamp(Math.round(this.#getTimeAt(x) / frameSeconds) * frameSeconds, minTime, maxTime);
      this.#draggedMarks = Object.entries(itemsBySide).flatMap(([movedSide, items]) =>
        items.map((old) => ({ old, item: { ...old, ...this.#getSpan(old), [movedSide]: time } }))
      );
      this.render();
      this.#editor.scrubTo(time);
    });
    const marks = this.#draggedMarks.splice(0);
    if (Math.abs(time - initialTime) < frameSeconds / 2) this.render();
    else this.#editor.resizeBouts(marks);
  }

  #getSpan({ start, end }) {
    return { start: start ?? this.#recording.start, end: end ?? this.#recording.end };
  }

  /** Position `element` over `span`, in a parent whose width represents `axis`. */
  #positionElement(element, span, axis = { start: this.#windowStart, end: this.#windowEnd }) {
    const [left, right] = [span.start, span.end].map((time) =>
      100 * clamp((time - axis.start) / (axis.end - axis.start), -0.01, 1.01)
    );
    Object.assign(element.style, { left: `${left}%`, width: `${right - left}%` });
    return element;
  }

  #positionPlayhead(time) {
    this.#playhead.style.left = `${100 * (time - this.#windowStart) / this.#windowSeconds}%`;
  }

  #getTimeAt(x) {
    return this.#windowStart + getFractionAt(this.#viewport, x) * this.#windowSeconds;
  }

  #onWheel = (event) => {
    event.preventDefault();
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      const offset = this.#windowSeconds * event.deltaX / 1000;
      this.#setWindow(this.#windowStart + offset, this.#windowSeconds);
    } else this.zoom(1.002 ** event.deltaY, this.#getTimeAt(event.clientX));
    this.#positionPlayhead(this.#editor.time);
  };
}

/** Return the client coordinate `x` as a fraction of the width of `element`. */
function getFractionAt(element, x) {
  const { left, width } = element.getBoundingClientRect();
  return clamp((x - left) / width, 0, 1);
}

/** Call `onMove` with the pointer's client x, and resolve when the pointer is released. */
function trackDrag(event, element, onMove) {
  element.setPointerCapture(event.pointerId);
  onMove(event.clientX);
  element.onpointermove = ({ clientX }) => onMove(clientX);
  return new Promise((resolve) => {
    element.onlostpointercapture = () => resolve(element.onpointermove = null);
  });
}
