// Draw each subject's track over its video. Tracks are loaded one time window at a time.

/** @import { Setup } from "./setup.js" */
import { createElement, createSvgElement } from "./dom.js";
import { TaskQueue } from "./task_queue.js";

const WINDOW_SECONDS = 20;
const TRAIL_SECONDS = 3;

export class TrackOverlay {
  summary = createElement(".track-summary");
  #setup;
  #tracks = {};
  #windowIndex;
  #loadQueue = new TaskQueue();

  /** @param {Setup} setup */
  constructor(setup) {
    this.#setup = setup;
  }

  loadTracks() {
    this.#loadQueue.addLatest(async () => {
      const { api, videoEntries, player } = this.#setup;
      this.#windowIndex = Math.floor(player.time / WINDOW_SECONDS);
      // The next window is included, so that playback never waits.
      const start = this.#windowIndex * WINDOW_SECONDS - TRAIL_SECONDS;
      const end = (this.#windowIndex + 2) * WINDOW_SECONDS;
      const keys = videoEntries.map(({ key }) => key);
      this.#tracks = await api.queueRequest("get_tracks", { keys, start, end }).catch(() => ({}));
      this.renderSummary();
      this.renderTracks();
    });
  }

  renderSummary() {
    const { activeEntries } = this.#setup;
    const tracks = activeEntries.map(({ key }) => this.#tracks[key]).filter(Boolean);
    const percentages = tracks.filter(({ detectedFraction }) => detectedFraction)
      .map(({ detectedFraction }) => Math.floor(100 * detectedFraction));
    const [min, max] = [Math.min(...percentages), Math.max(...percentages)];
    const subjects = activeEntries.length > 1
      ? `${percentages.length} of ${activeEntries.length} subjects are`
      : "The subject is";
    const range = min === max ? min : `${min} to ${max}`;
    const lines = tracks.map(({ error }) => error).filter(Boolean).slice(0, 2);
    if (percentages.length) lines.unshift(`${subjects} detected in ${range}% of the frames.`);
    this.summary.replaceChildren(...lines.map((text) => createElement("p", {}, text)));
  }

  renderTracks() {
    const { videoEntries, editor, player } = this.#setup;
    if (this.#windowIndex !== Math.floor(player.time / WINDOW_SECONDS)) this.loadTracks();
    const tracks = videoEntries.map(({ key }) => this.#tracks[key]).filter((track) => track?.times);
    editor.trackLayer.replaceChildren(...tracks.map((track, index) => {
      const elements = createTrackElements(track, player.time + 0.002, editor.pixelSize);
      const group = createSvgElement("g", {}, ...elements);
      group.style.setProperty("--hue", String(55 + 137.5 * index));
      return group;
    }));
  }
}

/** Return a trail, a ring and a heading tick. A pose is [x, y, heading], with nulls if missing. */
function createTrackElements({ times, poses, size }, time, pixelSize) {
  const firstIndex = times.findIndex((start) => start > time - TRAIL_SECONDS);
  const lastIndex = times.findLastIndex((start) => start <= time);
  const trailPoses = poses.slice(firstIndex, lastIndex + 1);
  const pathCommands = trailPoses.map(([x, y], i) =>
    x === null ? "" : `${i && trailPoses[i - 1][0] !== null ? "L" : "M"}${x} ${y}`
  );
  const trail = createSvgElement("path", { d: pathCommands.join("") });
  const [x, y, heading] = poses[lastIndex] ?? [null];
  if (x === null || time - times[lastIndex] > 1) return [trail];
  const r = Math.max(0.7 * size, 6 * pixelSize);
  const headingTick = createSvgElement("path", {
    d: `M${x + r} ${y}h${6 * pixelSize}`,
    transform: `rotate(${heading ?? 0} ${x} ${y})`,
  });
  return [trail, createSvgElement("circle", { cx: x, cy: y, r }), headingTick];
}
