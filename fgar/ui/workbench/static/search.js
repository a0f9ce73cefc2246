// The "More like this" tab: a query's unlabelled nearest neighbours, to be labelled together.

import { createButton, createElement, createHint, createToolbar } from "./dom.js";
import { TaskQueue } from "./task_queue.js";
import { TileGridTab } from "./tile_grid.js";

const HINT = "Select the clips that show one action, by clicking or with the arrows and Space. " +
  "Then press its digit, or N to type its name.";

export class SearchTab extends TileGridTab {
  keyHandlers = {
    ...this.arrowKeyHandlers,
    " ": () => this.#toggleTile(),
    A: () => this.#toggleAllTiles(),
  };
  #query;
  // Aborted on each selection, so that new results do not replace the tiles being selected.
  #refillQueue = new TaskQueue();

  /** @override */
  async activate(query = this.#query) {
    this.#query = query;
    if (query && this.workbench.state.isIndexReady) return await this.#loadResults();
    const text = query
      ? "The search starts when the videos are indexed."
      : "Select a clip or an interval in another tab, then press M.";
    this.element.replaceChildren(createHint(text));
  }

  assignLabel(label) {
    const indices = [...this.items.keys()].filter((index) =>
      this.grid.children[index].matches(".selected:not(.submitted)")
    );
    if (!indices.length) return this.workbench.saves.setMessage("Select some clips first.");
    const items = indices.map((index) => ({ ...this.items[index], label }));
    const save = this.submitTiles(indices, label, "label_items", { items, origin: "search" });
    this.#refillQueue.abort();
    return this.#refillQueue.addLatest(async (signal) => {
      if (await save && !signal.aborted) await this.#loadResults(signal);
    });
  }

  async #loadResults(signal) {
    const [workbench, query] = [this.workbench, this.#query];
    const results = await workbench.api.queueRequest("search_similar_items", { item: query });
    if (signal?.aborted) return;
    const createScore = ({ similarity }) => [
      createElement(".score", { title: "Cosine similarity" }, similarity.toFixed(2)),
    ];
    this.setItems(results, createScore, () => this.#toggleTile());
    const sidebar = createElement(
      ".sidebar",
      {},
      createElement(".name", {}, `Similar to ${workbench.formatItem(query)}`),
      createHint(results.length ? HINT : "All other clips are labelled."),
      createToolbar(createButton("Select all", "A", this.keyHandlers.A)),
    );
    const header = createElement(".query", {}, workbench.createClipPlayer(query), sidebar);
    this.element.replaceChildren(header, this.grid);
  }

  #toggleTile() {
    this.#refillQueue.abort();
    this.cursorTile?.classList.toggle("selected");
  }

  #toggleAllTiles() {
    this.#refillQueue.abort();
    const tiles = [...this.grid.children];
    const areAllSelected = tiles.every((tile) => tile.classList.contains("selected"));
    for (const tile of tiles) tile.classList.toggle("selected", !areAllSelected);
  }
}
