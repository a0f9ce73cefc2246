// An SVG layer over a video, on which the mouse or the keyboard draws, moves and resizes shapes.

/** @import { Setup } from "./setup.js" */
import { clamp, createElement, createSvgElement } from "./dom.js";
import * as geometry from "./shapes.js";

const HIT_RADIUS = 6; // screen pixels
const TOOLS = {
  arena: { column: "crop", type: "box" },
  grid: { column: "crop", type: "box" },
  circle: { column: "zones", type: "circle" },
  rectangle: { column: "zones", type: "box" },
  polygon: { column: "zones", type: "polygon" },
  ruler: { column: "ruler", type: "line" },
};

export class ShapeEditor {
  shapes = [];
  tool;
  trackLayer = createSvgElement("g", { class: "tracks" });
  pixelSize = 1; // video pixels per screen pixel
  #setup;
  #stage;
  #shapeLayer = createSvgElement("g");
  #svg = createSvgElement("svg", {}, this.#shapeLayer, this.trackLayer);
  #frameSize = [1, 1];
  #zoomBox;
  #selectedId;
  #cornerIndex;
  #draftPoints = [];
  #crosshair;
  #drag; // { origin, shapes, initialShapes, hasStarted }

  /** @param {Setup} setup */
  constructor(setup, stage) {
    this.#setup = setup;
    this.#stage = stage;
    const properties = { tabIndex: 0, role: "application", ariaLabel: "Shape editor" };
    this.element = createElement(".shape-editor", properties, stage, this.#svg);
    this.#svg.onpointerdown = this.#onPointerDown;
    // The click that completes a zone would move the focus away from the zone's name field.
    this.#svg.onmousedown = (event) => event.preventDefault();
    this.#svg.onpointermove = this.#onPointerMove;
    this.#svg.onpointerup = this.#onPointerUp;
    new ResizeObserver(() => this.#render()).observe(this.element);
  }

  get selectedShape() {
    return this.shapes.find(({ id }) => id === this.#selectedId);
  }

  get #validShapes() {
    return this.shapes.filter(geometry.getShapeType);
  }

  open({ width, height }) {
    [this.#frameSize, this.#zoomBox, this.#draftPoints] = [[width, height], undefined, []];
    this.#crosshair = [Math.round(width / 2), Math.round(height / 2)];
    this.#render();
  }

  setEntries(entries) {
    if (!this.#drag) this.shapes = geometry.parseShapes(entries);
    this.#render();
  }

  selectShape(shape) {
    [this.#selectedId, this.#cornerIndex] = [shape?.id, undefined];
    if (this.#zoomBox && shape?.column === "crop") this.#zoomBox = shape.coordinates;
    this.#render();
  }

  setTool(tool) {
    [this.tool, this.#draftPoints] = [tool, []];
    this.focus();
    this.#render();
  }

  focus() {
    this.element.focus({ preventScroll: true });
  }

  selectNextShape(step) {
    const shapes = this.#validShapes;
    const index = Math.max(shapes.indexOf(this.selectedShape), step < 0 ? 0 : -1);
    this.#setup.selectShape(shapes.at((index + step) % shapes.length));
  }

  /** After the last corner, the whole shape is selected again. */
  selectNextCorner() {
    const index = (this.#cornerIndex ?? -1) + 1;
    const cornerCount = this.selectedShape ? geometry.getCorners(this.selectedShape).length : 0;
    this.#cornerIndex = index < cornerCount ? index : undefined;
    this.#render();
  }

  toggleZoom() {
    const shape = this.selectedShape;
    this.#zoomBox = shape && !this.#zoomBox ? geometry.getBoundingBox(shape) : undefined;
    this.#render();
  }

  /** Move the crosshair while a tool is active, and otherwise the selected shape or corner. */
  nudge(direction, isLargeStep) {
    const distance = isLargeStep ? Math.max(10, Math.round(this.#frameSize[0] / 100)) : 1;
    const offset = direction.map((sign) => sign * distance);
    if (this.tool) {
      this.#crosshair = this.#clampToFrame(translatePoint(this.#crosshair, offset));
      this.#render();
    } else if (this.#validShapes.includes(this.selectedShape)) {
      this.#startDrag();
      this.#updateDrag(offset);
      this.#endDrag();
    }
  }

  /** Add a point at the crosshair. A polygon is completed by repeating its first or last point. */
  addPoint(tolerance = 0) {
    if (!this.tool || !this.#crosshair) return;
    const [points, [x, y]] = [this.#draftPoints, this.#crosshair];
    const isAtCrosshair = (point) => point && Math.hypot(point[0] - x, point[1] - y) <= tolerance;
    const isRepeated = [points[0], points.at(-1)].some(isAtCrosshair);
    if (!isRepeated) points.push(this.#crosshair);
    if (this.tool === "polygon" ? isRepeated && points.length > 2 : points.length === 2) {
      this.#draftPoints = [];
      this.#setup.addShapes(this.#createDraftShapes(points));
    }
    this.#render();
  }

  #render() {
    this.#updateViewBox();
    // Smaller shapes are drawn over larger ones, so that they can be clicked.
    const getArea = (shape) => {
      const [, , width, height] = geometry.getBoundingBox(shape);
      return shape.column === "ruler" ? 0 : width * height;
    };
    const shapes = this.#validShapes.sort((first, second) => getArea(second) - getArea(first));
    this.#svg.classList.toggle("drawing", Boolean(this.tool));
    this.#shapeLayer.replaceChildren(
      ...shapes.map((shape) => this.#createOutline(shape)),
      ...shapes.map((shape) => this.#createCaption(shape)),
      ...(this.tool ? this.#createDraftElements() : this.#createHandles()),
    );
  }

  /** Fit the zoom box or the frame into the element, and align the video with it. */
  #updateViewBox() {
    const { clientWidth, clientHeight } = this.element;
    if (!clientWidth) return;
    const [x, y, width, height] = this.#zoomBox ?? [0, 0, ...this.#frameSize];
    const margin = 4 * HIT_RADIUS;
    this.pixelSize = Math.max(width / (clientWidth - margin), height / (clientHeight - margin));
    const [viewWidth, viewHeight] = [clientWidth * this.pixelSize, clientHeight * this.pixelSize];
    const [left, top] = [x + (width - viewWidth) / 2, y + (height - viewHeight) / 2];
    this.#svg.setAttribute("viewBox", [left, top, viewWidth, viewHeight].join(" "));
    this.#svg.style.setProperty("--pixel-size", `${this.pixelSize}px`);
    const box = { left: -left, top: -top, width: this.#frameSize[0], height: this.#frameSize[1] };
    for (const [property, length] of Object.entries(box)) {
      this.#stage.style[property] = `${length / this.pixelSize}px`;
    }
  }

  #createOutline(shape) {
    const [cx, cy, r] = shape.coordinates;
    const element = geometry.getShapeType(shape) === "circle"
      ? createSvgElement("circle", { cx, cy, r })
      : createSvgElement("polygon", { points: geometry.getCorners(shape).join(" ") });
    element.classList.add(shape.column);
    element.classList.toggle("selected", shape === this.selectedShape);
    return Object.assign(element, { shape });
  }

  /** A zone that is small on screen is captioned only if it belongs to the selected entry. */
  #createCaption(shape) {
    const { column, name, owners } = shape;
    const [x, y, width, height] = geometry.getBoundingBox(shape);
    if (column === "crop") {
      const names = owners.map(({ cells }) => cells.subject ?? cells.observation).filter(Boolean);
      return createSvgElement("text", { class: "corner", x, y }, [...new Set(names)].join(", "));
    }
    const isLarge = height > 8 * HIT_RADIUS * this.pixelSize;
    const zoneName = isLarge || owners.includes(this.#setup.selectedEntry) ? name : "";
    const text = column === "ruler" ? `${name.replace(/ ?cm$/i, "") || "?"} cm` : zoneName;
    return createSvgElement("text", { x: x + width / 2, y: y + height / 2 }, text);
  }

  #createHandles() {
    const shape = this.selectedShape;
    if (!this.#validShapes.includes(shape)) return [];
    return geometry.getCorners(shape).map(([cx, cy], cornerIndex) => {
      const r = 0.8 * HIT_RADIUS * this.pixelSize;
      const handle = createSvgElement("circle", { class: "handle", cx, cy, r });
      handle.classList.toggle("selected", cornerIndex === this.#cornerIndex);
      return Object.assign(handle, { shape, cornerIndex });
    });
  }

  #createDraftElements() {
    if (!this.#crosshair) return [];
    const [[x, y], [width, height]] = [this.#crosshair, this.#frameSize];
    const points = [...this.#draftPoints, this.#crosshair];
    const shapes = points.length > 1 ? this.#createDraftShapes(points) : [];
    const d = `M0 ${y}H${width}M${x} 0V${height}`;
    const crosshair = createSvgElement("path", { class: "crosshair", d });
    return [crosshair, ...shapes.map((shape) => this.#createOutline(shape))];
  }

  #createDraftShapes(points) {
    const { column, type } = TOOLS[this.tool];
    // A polygon of two points would be parsed as a box.
    const corners = type === "polygon" && points.length < 3 ? [...points, points[0]] : points;
    const outline = geometry.computeCoordinates(type, corners);
    const coordinateLists = this.tool === "grid"
      ? geometry.splitIntoGrid(outline, this.#setup.controls.gridOptions)
      : [outline];
    return coordinateLists.map((coordinates) => ({ column, coordinates, name: "" }));
  }

  #onPointerDown = (event) => {
    if (event.button || !this.#crosshair) return;
    this.focus();
    this.#svg.setPointerCapture(event.pointerId);
    this.#crosshair = this.#clampToFrame(this.#getVideoPoint(event));
    if (this.tool) return this.addPoint(HIT_RADIUS * this.pixelSize);
    const { shape, cornerIndex } = event.target;
    this.#setup.selectShape(shape);
    this.#cornerIndex = cornerIndex;
    if (shape) this.#startDrag(this.#getVideoPoint(event));
  };

  #onPointerMove = (event) => {
    if (this.#drag) {
      const { origin } = this.#drag;
      const offset = this.#getVideoPoint(event).map((value, axis) => value - origin[axis]);
      // A click with a small movement only selects.
      this.#drag.hasStarted ||= Math.hypot(...offset) > HIT_RADIUS * this.pixelSize / 2;
      if (this.#drag.hasStarted) this.#updateDrag(offset);
    } else if (this.tool && this.#crosshair) {
      this.#crosshair = this.#clampToFrame(this.#getVideoPoint(event));
      this.#render();
    }
  };

  #onPointerUp = () => {
    if (this.#drag) this.#endDrag();
    else if (this.#draftPoints.length === 1) this.addPoint(HIT_RADIUS * this.pixelSize);
  };

  /** An arena's zones move with it. */
  #startDrag(origin) {
    const { selectedShape } = this;
    const isZoneOfSelection = ({ column, owners }) =>
      selectedShape.column === "crop" && column === "zones" &&
      owners.every((owner) => selectedShape.owners.includes(owner));
    const { shouldMoveAllShapes } = this.#setup.controls;
    const isDragged = (shape) =>
      shape === selectedShape ||
      (this.#cornerIndex === undefined && (shouldMoveAllShapes || isZoneOfSelection(shape)));
    const shapes = this.shapes.filter(isDragged);
    this.#drag = { origin, shapes, initialShapes: shapes.map((shape) => ({ ...shape })) };
  }

  #updateDrag(offset) {
    const { shapes, initialShapes } = this.#drag;
    if (this.#cornerIndex === undefined) {
      const clampedOffset = geometry.clampOffset(initialShapes, offset, this.#frameSize);
      shapes.forEach((shape, index) => {
        shape.coordinates = geometry.translateShape(initialShapes[index], clampedOffset);
      });
    } else {
      const [shape] = initialShapes;
      const corner = geometry.getCorners(shape)[this.#cornerIndex];
      const point = this.#clampToFrame(translatePoint(corner, offset));
      const coordinates = geometry.moveCorner(shape, this.#cornerIndex, point);
      if (geometry.isLargeEnough({ ...shape, coordinates })) shapes[0].coordinates = coordinates;
    }
    this.#render();
  }

  #endDrag() {
    const { shapes, initialShapes } = this.#drag;
    this.#drag = undefined;
    const movedShapes = shapes.filter(({ coordinates }, index) =>
      `${coordinates}` !== `${initialShapes[index].coordinates}`
    );
    if (!movedShapes.length) return;
    this.#setup.setCells("Move", geometry.getCellChanges(movedShapes, this.shapes));
  }

  #getVideoPoint({ clientX, clientY }) {
    const screenToVideo = this.#svg.getScreenCTM().inverse();
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(screenToVideo);
    return [Math.round(x), Math.round(y)];
  }

  #clampToFrame(point) {
    return point.map((value, axis) => clamp(value, 0, this.#frameSize[axis]));
  }
}

function translatePoint([x, y], [xOffset, yOffset]) {
  return [x + xOffset, y + yOffset];
}
