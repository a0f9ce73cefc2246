// The geometry of arenas, zones and rulers, and their conversion to and from table cells.
// A shape is { id, column, name, coordinates, owners }. `coordinates` are in video pixels: x, y,
// width and height for a box; x, y and radius for a circle; otherwise x and y of each vertex.
// `owners` are the entries whose cell in `column` contains the shape.

import { clamp } from "./dom.js";

export const MIN_ARENA_PIXELS = 16;

/** Identical shapes of several entries are merged, so that they are drawn and moved as one. */
export function parseShapes(entries) {
  const shapes = new Map();
  for (const entry of entries) {
    const { crop = "", zones = "", ruler = "" } = entry.cells;
    const [rulerEnds, rulerLength] = ruler.split("=");
    const definitions = [
      ["crop", "", crop],
      ["ruler", rulerLength, rulerEnds],
      ...zones.split("|").map((zone) => ["zones", ...zone.split(/:(?=[^:]*$)/)]),
    ];
    definitions.forEach(([column, name = "", text = ""], index) => {
      const coordinates = (text.match(/-?\d*\.?\d+/g) ?? []).map(Number);
      if (!coordinates.length) return;
      const shapeKey = `${column} ${name.trim()} ${coordinates}`;
      const shape = { id: `${index} ${entry.key}`, column, name: name.trim(), coordinates };
      if (!shapes.has(shapeKey)) shapes.set(shapeKey, { ...shape, owners: [] });
      shapes.get(shapeKey).owners.push(entry);
    });
  }
  return [...shapes.values()];
}

/** Return the cells that `changedShapes` affect, by entry key and column, as built from `shapes`. */
export function getCellChanges(changedShapes, shapes) {
  const changes = {};
  for (const { column, owners } of changedShapes) {
    for (const owner of owners) {
      const isInCell = (shape) => shape.column === column && shape.owners.includes(owner);
      (changes[owner.key] ??= {})[column] = shapes.filter(isInCell).map(formatShape).join(" | ");
    }
  }
  return changes;
}

export function formatShape({ column, name, coordinates }) {
  const text = coordinates.map((value) => Number(value.toFixed(2))).join();
  return { crop: text, zones: `${name}: ${text}`, ruler: `${text}=${name}` }[column];
}

/** Return "line", "box", "circle" or "polygon", or undefined if the coordinate count is invalid. */
export function getShapeType({ column, coordinates: { length } }) {
  if (length === 4) return column === "ruler" ? "line" : "box";
  if (column !== "zones") return;
  if (length === 3) return "circle";
  if (length > 4 && length % 2 === 0) return "polygon";
}

/** Return the coordinates of a shape of `type` that is drawn through `points`. */
export function computeCoordinates(type, points) {
  const [[x, y], [u, v]] = points;
  if (type === "box") return [Math.min(x, u), Math.min(y, v), Math.abs(u - x), Math.abs(v - y)];
  return type === "circle" ? [x, y, Math.round(Math.hypot(u - x, v - y))] : points.flat();
}

/** A circle has one corner, on its rim. */
export function getCorners(shape) {
  const [x, y, width, height] = shape.coordinates;
  const type = getShapeType(shape);
  if (type === "circle") return [[x + width, y]];
  if (type === "box") return [[x, y], [x + width, y], [x + width, y + height], [x, y + height]];
  return shape.coordinates.flatMap((u, i, values) => i % 2 ? [] : [[u, values[i + 1]]]);
}

/** Return the coordinates of `shape` with the corner at `cornerIndex` moved to `point`. */
export function moveCorner(shape, cornerIndex, point) {
  const [type, corners] = [getShapeType(shape), getCorners(shape)];
  if (type === "box") return computeCoordinates(type, [corners[(cornerIndex + 2) % 4], point]);
  if (type === "circle") return computeCoordinates(type, [shape.coordinates, point]);
  return corners.with(cornerIndex, point).flat();
}

/** Return the coordinates of `shape` translated by `offset`. */
export function translateShape(shape, offset) {
  const type = getShapeType(shape);
  const isPosition = (i) => type && (i < 2 || !["box", "circle"].includes(type));
  return shape.coordinates.map((value, i) => isPosition(i) ? value + offset[i % 2] : value);
}

/** Limit `offset` so that the arenas among `shapes` stay inside a frame of `frameSize`. */
export function clampOffset(shapes, offset, frameSize) {
  const arenas = shapes.filter((shape) => shape.column === "crop" && getShapeType(shape));
  return offset.map((requestedDistance, axis) =>
    arenas.reduce(
      (distance, { coordinates: box }) =>
        clamp(distance, -box[axis], frameSize[axis] - box[axis] - box[axis + 2]),
      requestedDistance,
    )
  );
}

export function getBoundingBox(shape) {
  const [x, y, radius] = shape.coordinates;
  if (getShapeType(shape) === "circle") return [x - radius, y - radius, 2 * radius, 2 * radius];
  const [xs, ys] = [0, 1].map((axis) => getCorners(shape).map((corner) => corner[axis]));
  const topLeft = [Math.min(...xs), Math.min(...ys)];
  return computeCoordinates("box", [topLeft, [Math.max(...xs), Math.max(...ys)]]);
}

/** Return whether a box contains the centre of the bounding box of `shape`. */
export function containsCentre([x, y, width, height], shape) {
  const [left, top, shapeWidth, shapeHeight] = getBoundingBox(shape);
  const [u, v] = [left + shapeWidth / 2 - x, top + shapeHeight / 2 - y];
  return u >= 0 && u <= width && v >= 0 && v <= height;
}

/** Return the boxes of a grid that fills a box, with `gap` pixels between them. */
export function splitIntoGrid(
  [x, y, width, height],
  { rowCount, columnCount, gap, isColumnMajor },
) {
  const [xStride, yStride] = [(width + gap) / columnCount, (height + gap) / rowCount];
  return Array.from({ length: rowCount * columnCount }, (_, index) => {
    const row = isColumnMajor ? index % rowCount : Math.floor(index / columnCount);
    const column = isColumnMajor ? Math.floor(index / rowCount) : index % columnCount;
    return [x + column * xStride, y + row * yStride, xStride - gap, yStride - gap].map(Math.floor);
  });
}

export function isLargeEnough(shape) {
  const { column, coordinates } = shape;
  const sideLengths = getBoundingBox(shape).slice(2);
  if (column === "ruler") return Math.max(...sideLengths) > 0;
  const hasPositiveSize = coordinates.length > 4 || Math.min(...coordinates.slice(2)) > 0;
  return hasPositiveSize && Math.min(...sideLengths) >= (column === "crop" ? MIN_ARENA_PIXELS : 1);
}
