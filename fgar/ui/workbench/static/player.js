// Play a video of any length from short chunks, with two elements as a double buffer.

/** @import { Api } from "./api.js" */
import { clamp, createElement } from "./dom.js";
import { TaskQueue } from "./task_queue.js";

const TIME_BASE_SECONDS = 0.001; // timestamps in a chunk's file are multiples of this

export class Player {
  time = 0;
  isPlaying = false;
  speed = 1;
  #api;
  #video;
  #recording;
  #onTimeChange;
  #onError;
  #frontBuffer = createElement("video", { muted: true, playsInline: true });
  #backBuffer = createElement("video", { muted: true, playsInline: true, hidden: true });
  #seekQueue = new TaskQueue();
  element = createElement(".stage", {}, this.#frontBuffer, this.#backBuffer);

  /** @param {Api} api */
  constructor(api, { onTimeChange, onError }) {
    this.#api = api;
    this.#onTimeChange = onTimeChange;
    this.#onError = onError;
  }

  /** Two times that differ by less than this denote the same frame. */
  get toleranceSeconds() {
    return Math.min(1.5 * TIME_BASE_SECONDS, 0.25 / this.#recording.frameRate);
  }

  /** The start time of the frame on screen. */
  get frameTime() {
    if (this.time >= this.#recording.end) return this.time;
    const times = this.#loadedTimes;
    const time = times[this.#findFrameIndex(times, this.time)] ?? this.time;
    return Math.max(time, this.#recording.start);
  }

  /** The frame times of the playhead's chunk, or none if that is not loaded. */
  get #loadedTimes() {
    const chunkKey = this.#getChunkKey(this.#getChunkIndex(this.time));
    return this.#frontBuffer.chunkKey === chunkKey ? this.#frontBuffer.times : [];
  }

  open(video, recording, time) {
    this.pause();
    this.#video = video;
    this.#recording = recording;
    this.seek(time);
  }

  /** Hide the video until a frame of the next recording is ready. */
  close() {
    this.pause();
    this.#video = undefined;
    this.#frontBuffer.hidden = true;
  }

  /** Set `time` at once, and show its frame when the running seek ends, unless superseded. */
  seek(requestedTime) {
    const time = this.time = clamp(requestedTime, this.#recording.start, this.#recording.end);
    this.#onTimeChange();
    this.#seekQueue.addLatest(() =>
      this.#showFrame(time).catch((error) => {
        this.pause();
        this.#frontBuffer.hidden = true;
        this.#onError(error);
      })
    );
  }

  /** Step by the frames' timestamps where those are loaded, and otherwise by the frame rate. */
  stepFrames(frameCount) {
    this.pause();
    const [times, { frameRate }] = [this.#loadedTimes, this.#recording];
    const index = this.#findFrameIndex(times, this.time);
    const exactTime = index < 0 ? undefined : times[index + frameCount];
    const nominalIndex = Math.floor((this.time + this.toleranceSeconds) * frameRate);
    this.seek(exactTime ?? (nominalIndex + frameCount) / frameRate);
  }

  play() {
    this.isPlaying = true;
    this.seek(this.time < this.#recording.end ? this.time : this.#recording.start);
    requestAnimationFrame(this.#onAnimationFrame);
  }

  pause() {
    this.isPlaying = false;
    this.#frontBuffer.pause();
  }

  setSpeed(speed) {
    this.speed = this.#frontBuffer.playbackRate = speed;
  }

  async #showFrame(time) {
    const [video, chunkIndex] = [this.#video, this.#getChunkIndex(time)];
    if (video === undefined) return;
    const isInFront = this.#frontBuffer.chunkKey === this.#getChunkKey(chunkIndex);
    const buffer = isInFront ? this.#frontBuffer : await this.#loadBackBuffer(chunkIndex);
    const frameIndex = this.#findFrameIndex(buffer.times, time);
    if (frameIndex > 0 || buffer.currentTime) {
      buffer.currentTime = getTimeInChunk(buffer.times, Math.max(frameIndex, 0));
      await new Promise((resolve) => (buffer.onseeked = buffer.onerror = resolve));
    }
    if (video !== this.#video) return;
    if (!isInFront) {
      this.#frontBuffer.pause();
      [this.#frontBuffer, this.#backBuffer] = [this.#backBuffer, this.#frontBuffer];
    }
    [this.#frontBuffer.hidden, this.#backBuffer.hidden] = [false, true];
    buffer.playbackRate = this.speed;
    // An element that has ended would play from its start.
    if (this.isPlaying && !buffer.ended) buffer.play().catch(() => {});
    if (!this.#seekQueue.hasWaitingTask) this.#prefetchChunksAfter(chunkIndex);
  }

  #prefetchChunksAfter(chunkIndex) {
    const indices = [chunkIndex + 1, chunkIndex + 2].filter((index) => this.#hasChunk(index));
    for (const index of indices) this.#api.getChunk(this.#video, index).catch(() => {});
    if (indices.length && this.isPlaying) this.#loadBackBuffer(indices[0]).catch(() => {});
  }

  #loadBackBuffer(chunkIndex) {
    const [buffer, chunkKey] = [this.#backBuffer, this.#getChunkKey(chunkIndex)];
    if (buffer.chunkKey !== chunkKey) {
      buffer.chunkKey = chunkKey;
      buffer.loaded = this.#api.getChunk(this.#video, chunkIndex).then(({ url, times }) =>
        new Promise((resolve, reject) => {
          if (buffer.chunkKey !== chunkKey) return resolve(buffer);
          buffer.onloadeddata = () => resolve(buffer);
          buffer.onerror = () => reject(new Error("This browser cannot play H.264 video."));
          Object.assign(buffer, { src: url, times });
        })
      );
      buffer.loaded.catch(() => (buffer.chunkKey = undefined));
    }
    return buffer.loaded;
  }

  #playNextChunk() {
    const chunkIndex = this.#getChunkIndex(this.time) + 1;
    if (this.#hasChunk(chunkIndex)) this.seek(chunkIndex * this.#recording.chunkSeconds);
    else this.#stopAtEnd();
  }

  #stopAtEnd() {
    this.pause();
    this.time = this.#recording.end;
    this.#onTimeChange();
  }

  #onAnimationFrame = () => {
    if (!this.isPlaying) return;
    if (this.#seekQueue.isIdle) {
      const { times, currentTime } = this.#frontBuffer;
      this.time = Math.min(times[0] + currentTime, times.at(-1));
      if (this.time >= this.#recording.end) return this.#stopAtEnd();
      this.#onTimeChange();
      if (this.#frontBuffer.ended) this.#playNextChunk();
    }
    requestAnimationFrame(this.#onAnimationFrame);
  };

  /** Return the index of the last of `times` at or before `time`, or -1. */
  #findFrameIndex(times, time) {
    return times.findLastIndex((start) => start <= time + this.toleranceSeconds);
  }

  /** Chunk boundaries lie half a frame before the multiples of `chunkSeconds`. */
  #getChunkIndex(time) {
    const { chunkSeconds, frameRate, end } = this.#recording;
    return Math.floor((Math.min(time, end - 1 / frameRate) + 0.5 / frameRate) / chunkSeconds);
  }

  #getChunkKey(chunkIndex) {
    return `${this.#video} ${chunkIndex}`;
  }

  #hasChunk(chunkIndex) {
    return chunkIndex >= 0 && chunkIndex <= this.#getChunkIndex(Infinity);
  }
}

/** Return a time in a chunk's file that shows a frame. Its frames are at least one tick apart. */
function getTimeInChunk(times, frameIndex) {
  let tick = -1;
  const ticks = times.map((time) =>
    tick = Math.max(Math.round((time - times[0]) / TIME_BASE_SECONDS), tick + 1)
  );
  const [start, end = Infinity] = ticks.slice(frameIndex);
  return (start + Math.min(1.5, (end - start) / 2)) * TIME_BASE_SECONDS;
}
