// The observations as an editable, virtualised table: only the visible rows are in the document.

/** @import { Setup } from "./setup.js" */
import { clamp, createElement } from "./dom.js";

const ROW_HEIGHT = 30;
const VISIBLE_ROW_COUNT = 12;
const OVERSCAN_ROW_COUNT = 4;
const LEADING_COLUMNS = {
  video: "Video file. Separate consecutive files with ' | '.",
  observation: "Unique name of the observation",
  subject: "Subject ID. Cross-validation never splits a subject between folds.",
};
const TRAILING_COLUMNS = {
  start: "Start of the trial, in seconds or h:mm:ss",
  end: "End of the trial, in seconds or h:mm:ss",
  tracks: "File from SLEAP, DeepLabCut or another tracker, relative to the table's directory",
  track: "Name of the subject's track in that file",
  crop: "Arena, as X,Y,W,H in pixels",
  zones: "Named regions in pixels, such as centre: 50,50,20 | nest: 0,0,30,30",
  ruler: "A line's end points and its length in centimetres, as X,Y,X,Y=CM",
  true_rate: "Actual frames per second, if the file states a wrong frame rate",
  timestamps: "File with the time of each frame",
};
const TOOLTIPS = { ...LEADING_COLUMNS, ...TRAILING_COLUMNS };
const COLUMN_WIDTHS_REM = new Map(
  Object.entries({ video: 12, observation: 10, start: 5, end: 5, crop: 9 }),
);

export class ObservationTable {
  #setup;
  #header = createElement(".row.header", { role: "row" });
  #body = createElement(".rows");
  #rows = new Map();
  #columns = [];
  element = createElement(".table", { role: "grid", ariaLabel: "Observations", tabIndex: -1 });

  /** @param {Setup} setup */
  constructor(setup) {
    this.#setup = setup;
    this.element.append(this.#header, this.#body);
    this.element.style.setProperty("--row-height", `${ROW_HEIGHT}px`);
    this.element.style.maxHeight = `${(VISIBLE_ROW_COUNT + 1.5) * ROW_HEIGHT}px`;
    this.element.onscroll = () => this.render();
  }

  /** The edit in the focused cell, in the format of `Setup.setCells`. */
  get uncommittedChanges() {
    const input = this.#body.querySelector("input:focus");
    return input?.isDirty ? getChanges(input) : undefined;
  }

  render() {
    const { state: { entries, metadataColumns }, selectedEntry, activeEntries } = this.#setup;
    const columns = [
      ...Object.keys(LEADING_COLUMNS),
      ...metadataColumns,
      ...Object.keys(TRAILING_COLUMNS),
    ];
    if (JSON.stringify(columns) !== JSON.stringify(this.#columns)) this.#setColumns(columns);
    this.#body.style.height = `${entries.length * ROW_HEIGHT}px`;
    const start = Math.max(0, Math.floor(this.element.scrollTop / ROW_HEIGHT) - OVERSCAN_ROW_COUNT);
    const stop = Math.min(entries.length, start + VISIBLE_ROW_COUNT + 2 * OVERSCAN_ROW_COUNT);
    for (const [index, row] of this.#rows) {
      const isNeeded = row.matches(":focus-within") || (index >= start && index < stop);
      if (isNeeded && index < entries.length) continue;
      this.#rows.delete(index);
      row.remove();
    }
    for (let index = start; index < stop; index++) this.#ensureRow(index);
    for (const [index, row] of this.#rows) {
      const entry = entries[index];
      row.ariaSelected = String(entry === selectedEntry);
      row.classList.toggle("current-video", entry.cells.video === this.#setup.video);
      row.classList.toggle("invalid", Boolean(entry.error));
      row.title = entry.error ?? "";
      for (const input of row.children) {
        input.entryKey = entry.key;
        // Tab moves along one row, and then leaves the table.
        input.tabIndex = entry === activeEntries[0] ? 0 : -1;
        const text = entry.cells[input.name] ?? "";
        if (!input.isDirty && input.value !== text) input.value = text;
      }
    }
  }

  scrollToRow(index) {
    const top = index * ROW_HEIGHT;
    const { scrollTop, clientHeight } = this.element;
    this.element.scrollTop = clamp(scrollTop, top + 2 * ROW_HEIGHT - clientHeight, top);
    this.render();
  }

  focusCell(rowIndex, column) {
    const index = clamp(rowIndex, 0, this.#setup.state.entries.length - 1);
    this.scrollToRow(index);
    const input = this.#ensureRow(index).children[this.#columns.indexOf(column)];
    input?.focus();
    input?.select();
  }

  #setColumns(columns) {
    this.#columns = columns;
    this.#rows.clear();
    this.#body.replaceChildren();
    this.#header.replaceChildren(...columns.map((name) => this.#createColumnHeader(name)));
    const widths = columns.map((name) => `${COLUMN_WIDTHS_REM.get(name) ?? 7.5}rem`);
    this.element.style.setProperty("--columns", widths.join(" "));
  }

  #createColumnHeader(name) {
    const isMetadata = !Object.hasOwn(TOOLTIPS, name);
    const ariaLabel = `Remove the column ${name}`;
    const onclick = () => this.#setup.applyEdit(ariaLabel, "remove_metadata_column", { name });
    return createElement(
      "",
      { role: "columnheader", title: isMetadata ? name : TOOLTIPS[name] },
      createElement("span", {}, name),
      isMetadata && createElement("button.borderless", { ariaLabel, onclick }, "×"),
    );
  }

  #ensureRow(index) {
    if (!this.#rows.has(index)) {
      const cells = this.#columns.map((name) => this.#createCell(index, name));
      const style = { top: `${index * ROW_HEIGHT}px` };
      this.#rows.set(index, createElement(".row", { role: "row", style }, ...cells));
      this.#body.append(this.#rows.get(index));
    }
    return this.#rows.get(index);
  }

  #createCell(rowIndex, name) {
    const input = createElement("input", {
      name,
      ariaLabel: `${name}, row ${rowIndex + 1}`,
      autocomplete: "off",
      spellcheck: false,
      oninput: () => (input.isDirty = true),
      onblur: () => this.#commitCell(input),
      onfocus: () => this.#setup.selectEntry(this.#setup.state.entries[rowIndex]),
      onpaste: (event) => this.#onPaste(event),
      onkeydown: (event) => this.#onKeyDown(event, rowIndex),
    });
    return input;
  }

  #commitCell(input) {
    if (!input.isDirty) return;
    input.isDirty = false;
    this.#setup.setCells(`Edit the ${input.name}`, getChanges(input));
  }

  /** Send text that spans several cells to the server. A single value is pasted natively. */
  #onPaste(event) {
    const { target: input } = event;
    const text = event.clipboardData.getData("text/plain");
    if (!/[\t\r\n]/.test(text.replace(/[\r\n]+$/, ""))) return;
    event.preventDefault();
    input.isDirty = false;
    const columns = this.#columns.slice(this.#columns.indexOf(input.name));
    this.#setup.applyEdit("Paste", "paste_cells", { text, key: input.entryKey, columns });
  }

  #onKeyDown(event, rowIndex) {
    if (event.isComposing) return;
    const { key, shiftKey, target: input } = event;
    const rowStep = {
      ArrowUp: -1,
      ArrowDown: 1,
      Enter: shiftKey ? -1 : 1,
      PageUp: -VISIBLE_ROW_COUNT,
      PageDown: VISIBLE_ROW_COUNT,
    }[key] ?? 0;
    // Inside the text, the horizontal arrows move the caret.
    const isCaretAtEdge = {
      ArrowLeft: input.selectionStart === 0,
      ArrowRight: input.selectionEnd === input.value.length,
    }[key];
    const columnStep = isCaretAtEdge && !shiftKey ? { ArrowLeft: -1, ArrowRight: 1 }[key] : 0;
    if (key === "Escape") {
      if (!input.isDirty) this.#setup.editor.element.focus();
      input.isDirty = false;
      this.render();
    } else if (rowStep || columnStep) {
      this.#commitCell(input);
      const column = this.#columns[this.#columns.indexOf(input.name) + columnStep];
      this.focusCell(rowIndex + rowStep, column);
    } else if (key.toLowerCase() === "z" && (event.ctrlKey || event.metaKey) && !input.isDirty) {
      this.#setup.applyEdit("Undo", shiftKey ? "redo" : "undo");
    } else return;
    event.preventDefault();
  }
}

function getChanges({ entryKey, name, value }) {
  return { [entryKey]: { [name]: value } };
}
