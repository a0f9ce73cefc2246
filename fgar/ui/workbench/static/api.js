// The client of server.py, with a least-recently-used cache of videos.

import { TaskQueue } from "./task_queue.js";

const MAX_CACHED_VIDEOS = 80;
// A browser opens at most six connections to a server, across all tabs. Videos use three and slow
// requests two, which leaves one for saves.
const VIDEO_QUEUE_COUNT = 3;

export class Api {
  #baseUrl;
  #videos = new Map();
  #downloadCount = 0;
  #videoQueues = Array.from(
    { length: VIDEO_QUEUE_COUNT },
    (_, index) => new TaskQueue({ lockName: `video ${index}` }),
  );
  #slowQueues = {
    model: new TaskQueue({ lockName: "model" }),
    timeline: new TaskQueue({ lockName: "timeline" }),
  };

  constructor(baseUrl) {
    this.#baseUrl = baseUrl;
  }

  async request(action, parameters = {}) {
    const response = await this.#fetch(action, {
      method: "POST",
      body: JSON.stringify(parameters),
    });
    return response.json();
  }

  /** Send a request that may wait for a model to be fitted. */
  queueRequest(action, parameters, queueName = "model") {
    return this.#slowQueues[queueName].add(() => this.request(action, parameters));
  }

  getClip({ video, start, end }, height) {
    return this.#getVideo("clip", { video, start, end, height });
  }

  getChunk(video, index) {
    return this.#getVideo("chunk", { video, index });
  }

  clearVideoCache() {
    this.#videos.clear();
  }

  /** Resolve to the video's object `url` and, for a chunk, its frames' `times` in seconds. */
  #getVideo(resource, parameters) {
    const query = Object.entries(parameters).filter(([, value]) => value !== null);
    const path = `${resource}?${new URLSearchParams(query)}`;
    const video = this.#videos.get(path) ?? this.#downloadVideo(path);
    this.#videos.delete(path);
    this.#videos.set(path, video);
    if (this.#videos.size > MAX_CACHED_VIDEOS) {
      const [oldestPath, oldestVideo] = this.#videos.entries().next().value;
      this.#videos.delete(oldestPath);
      oldestVideo.then(({ url }) => URL.revokeObjectURL(url), () => {});
    }
    return video;
  }

  #downloadVideo(path) {
    const video = this.#videoQueues[this.#downloadCount++ % VIDEO_QUEUE_COUNT].add(async () => {
      const response = await this.#fetch(path);
      const times = JSON.parse(response.headers.get("Times"));
      return { url: URL.createObjectURL(await response.blob()), times };
    });
    video.catch(() => this.#videos.delete(path));
    return video;
  }

  async #fetch(path, options) {
    const response = await fetch(this.#baseUrl + path, options).catch(() => {
      throw new Error("The app has stopped. Start it again, and reload. Earlier work is saved.");
    });
    if (!response.ok) throw new Error(await response.text());
    return response;
  }
}
