// The "Check my labels" tab: labels whose out-of-fold prediction differs, most confident first.

import { createButton, createElement, createHint, createToolbar, formatConfidence } from "./dom.js";
import { TileGridTab } from "./tile_grid.js";

const HINT = "Each clip shows your label, then the prediction of a model that was not trained on " +
  "it. Keep your label, change it to the prediction, press another digit, or remove it with Delete.";

export class LabelCheckTab extends TileGridTab {
  keyHandlers = {
    ...this.arrowKeyHandlers,
    K: () => this.assignLabel(this.selectedItem?.label),
    Enter: () => this.assignLabel(this.selectedItem?.prediction),
    Delete: () => this.#submitDecision("remove_label"),
    Backspace: () => this.#submitDecision("remove_label"),
  };

  /** @override */
  async activate() {
    const { api, classBar } = this.workbench;
    const { items, summary } = await api.queueRequest("find_disputed_labels");
    this.setItems(items, ({ label, prediction, confidence }) => {
      const [labelTag, predictionTag] = [label, prediction].map((name) => classBar.createTag(name));
      return [
        createElement(".score", { title: "Confidence" }, formatConfidence(confidence)),
        createElement(".dispute", {}, labelTag, " or ", predictionTag, "?"),
        createToolbar(
          createButton("Keep", "K", this.keyHandlers.K),
          createButton("Change", "↵", this.keyHandlers.Enter),
        ),
      ];
    });
    const hint = createHint(items.length ? `${summary} ${HINT}` : summary);
    this.element.replaceChildren(hint, this.grid);
  }

  assignLabel(label) {
    return this.#submitDecision("confirm_label", label);
  }

  #submitDecision(action, label) {
    const { selectedItem: item, cursorTile: tile, cursorIndex: index } = this;
    if (!item || tile.classList.contains("submitted")) return;
    this.moveCursor(index + 1);
    const title = label ?? `remove ${item.label}`;
    return this.submitTiles([index], title, action, { item, label }).then((response) => {
      if (response) tile.querySelector(".dispute").textContent = response.message;
    });
  }
}
