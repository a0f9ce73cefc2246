// The base class of tabs that show a grid of looping clips with a keyboard cursor.

/** @import { Workbench } from "./workbench.js" */
import { clamp, createElement } from "./dom.js";
import { areOverlapping } from "./items.js";

export class TileGridTab {
  element = createElement("section");
  grid = createElement(".tile-grid");
  items = [];
  cursorIndex = 0;
  arrowKeyHandlers = {
    ArrowLeft: () => this.moveCursor(this.cursorIndex - 1),
    ArrowRight: () => this.moveCursor(this.cursorIndex + 1),
    ArrowUp: () => this.moveCursor(this.cursorIndex - this.#columnCount),
    ArrowDown: () => this.moveCursor(this.cursorIndex + this.#columnCount),
  };
  #submittedItems = [];

  /** @param {Workbench} workbench */
  constructor(workbench) {
    this.workbench = workbench;
  }

  get selectedItem() {
    return this.items[this.cursorIndex];
  }

  get cursorTile() {
    return this.grid.children[this.cursorIndex];
  }

  get #columnCount() {
    return getComputedStyle(this.grid).gridTemplateColumns.split(" ").length;
  }

  /** Load the items, and pass them to `setItems`. */
  activate() {
    throw new Error(`${this.constructor.name} must override activate().`);
  }

  onIndexReady() {
    return this.activate();
  }

  async revealItem(item) {
    const isFromThisTab = this.#submittedItems.some((other) => areOverlapping(other, item));
    if (isFromThisTab) await this.activate();
    return isFromThisTab;
  }

  /** Save a change, and disable the tiles at `indices` unless saving fails. */
  async submitTiles(indices, title, action, parameters) {
    const tiles = indices.map((index) => this.grid.children[index]);
    this.#submittedItems.push(...indices.map((index) => this.items[index]));
    for (const tile of tiles) tile.classList.add("submitted");
    const response = await this.workbench.saves.save(title, action, parameters);
    for (const tile of tiles) tile.classList.toggle("submitted", Boolean(response));
    return response;
  }

  /** `createDetails` returns the elements that go below an item's video. */
  setItems(items, createDetails, onClick) {
    const { workbench } = this;
    this.items = items;
    this.grid.replaceChildren(...items.map((item, index) => {
      const title = workbench.formatItem(item);
      const caption = createElement("figcaption", { title }, title);
      const player = workbench.createClipPlayer(item);
      const tile = createElement("figure.tile", {}, player, ...createDetails(item), caption);
      tile.addEventListener("click", () => {
        this.moveCursor(index);
        onClick?.();
      }, { capture: true });
      return tile;
    }));
    this.moveCursor(0);
  }

  moveCursor(index) {
    this.cursorTile?.classList.remove("cursor");
    this.cursorIndex = clamp(index, 0, Math.max(0, this.items.length - 1));
    this.cursorTile?.classList.add("cursor");
    if (index) this.cursorTile?.scrollIntoView({ block: "nearest" });
  }
}
