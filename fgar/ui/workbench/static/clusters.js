// The Begin tab: the most central clip of each k-means cluster, with a field for its class.

/** @import { Workbench } from "./workbench.js" */
import { createButton, createElement, createHint, createToolbar } from "./dom.js";
import { areOverlapping } from "./items.js";
import { TaskQueue } from "./task_queue.js";

const CLUSTER_COUNT_STEP = 12;
const MAX_CLUSTER_COUNT = 48;
const NO_INDEX_HINT =
  "Examples appear when the videos are indexed. Review and Timeline are available meanwhile.";
const HINT = "Each clip is typical of a cluster of similar movements. Type its class and press " +
  "Enter, or only Enter to skip it. Clips may share a class, and “no action” is a class. Only " +
  "the clip shown is labelled, not its cluster.";

export class ClustersTab {
  element = createElement("section");
  #workbench;
  #clusterCount = CLUSTER_COUNT_STEP;
  #tiles = [];
  #refreshQueue = new TaskQueue();

  /** @param {Workbench} workbench */
  constructor(workbench) {
    this.#workbench = workbench;
  }

  async activate() {
    const workbench = this.#workbench;
    if (!workbench.state.isIndexReady) {
      return this.element.replaceChildren(createHint(NO_INDEX_HINT));
    }
    const count = this.#clusterCount;
    const examples = await workbench.api.queueRequest("get_cluster_examples", { count });
    const showReview = () => workbench.showTab("Review");
    const reviewButton = createButton("Continue to Review", "", showReview, ".primary");
    const moreButton = createButton("Show more clusters", "", () => this.#addClusters());
    this.#tiles = examples.map((item) => this.#createTile(item, reviewButton));
    this.element.replaceChildren(
      createHint(HINT),
      createElement(".tile-grid", {}, ...this.#tiles.map(({ element }) => element)),
      createToolbar(reviewButton, count < MAX_CLUSTER_COUNT && moreButton),
    );
    this.#tiles.find(({ input }) => !input.value)?.input.focus({ preventScroll: true });
  }

  onIndexReady() {
    return this.activate();
  }

  /** Show each tile's saved class, unless another has been entered since the request. */
  refresh() {
    const { api, saves } = this.#workbench;
    return this.#refreshQueue.addLatest(async () => {
      const tiles = this.#tiles;
      const enteredNames = tiles.map(({ input }) => input.defaultValue);
      const items = tiles.map(({ item }) => item);
      const savedNames = await saves.add(() => api.request("get_class_names", { items }));
      tiles.forEach((tile, index) => {
        if (tile.input.defaultValue === enteredNames[index]) showSavedName(tile, savedNames[index]);
      });
    });
  }

  revealItem(item) {
    const tile = this.#tiles.find((tile) => areOverlapping(tile.item, item));
    tile?.element.scrollIntoView({ block: "nearest" });
    return Boolean(tile);
  }

  #addClusters() {
    this.#clusterCount += CLUSTER_COUNT_STEP;
    this.#workbench.catchErrors(() => this.activate());
  }

  #createTile(item, reviewButton) {
    const workbench = this.#workbench;
    const input = workbench.classBar.createNameInput("Class", {
      onCommit: (label) => {
        const items = [{ ...item, label }];
        element.classList.remove("saved");
        workbench.saves.save(label, "label_items", { items, origin: "example" });
        workbench.catchErrors(() => this.refresh());
      },
      onEnter: () => (element.nextElementSibling?.querySelector("input") ?? reviewButton).focus(),
    });
    const title = workbench.formatItem(item);
    const caption = createElement("figcaption", { title }, `Cluster of ${item.clusterSize}`);
    const player = workbench.createClipPlayer(item);
    const element = createElement("figure.tile", {}, player, caption, input);
    const tile = { item, element, input };
    showSavedName(tile, item.label);
    return tile;
  }
}

function showSavedName({ element, input }, name) {
  const isEditing = input.value !== input.defaultValue;
  input.defaultValue = name;
  if (!isEditing && input.value !== name) input.value = name;
  element.classList.toggle("saved", Boolean(name));
}
