// An item is { video, start, end, label }. `video` is the index of its observation. `start` and
// `end` are in seconds, or null for the start and end of that observation.

export function getItemKey({ video, start, end }) {
  return `${video} ${start} ${end}`;
}

export function isSameSpan(first, second) {
  return getItemKey(first) === getItemKey(second);
}

export function isSameLabel(first, second) {
  return isSameSpan(first, second) && first.label === second.label;
}

export function areOverlapping(first, second) {
  const end = Math.min(first.end ?? Infinity, second.end ?? Infinity);
  return first.video === second.video && Math.max(first.start, second.start) < end;
}
