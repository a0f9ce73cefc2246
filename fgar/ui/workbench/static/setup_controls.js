// The buttons, fields and messages of the Set up page, and its layout.

/** @import { Setup } from "./setup.js" */
import {
  clamp,
  createButton,
  createElement,
  createHint,
  createToolbar,
  formatTime,
} from "./dom.js";
import { SaveStatus } from "./save_status.js";

const MAX_GRID_SIZE = 50; // rows or columns
const TOOL_HINTS = {
  arena: "Drag from one corner to the opposite one.",
  grid: "Drag from the first arena's outer corner to the last one's.",
  circle: "Drag from the centre to the rim.",
  rectangle: "Drag from one corner to the opposite one.",
  polygon: "Click each corner, and the last one twice.",
  ruler: "Drag along an object of known length.",
};
const KEYBOARD_HINT =
  "Or move the crosshair with the arrows, faster with Shift, and press Enter at each point.";
const SELECTION_HINT = "Drag a shape or its corners. The arrows move them too, faster with Shift.";
const PASTE_HINT = "Paste cells from a spreadsheet into any cell. If they include a header, the " +
  "rows are matched by video, observation or subject, and new columns are added.";
// Predicates on a video's offset from the current one, and on whether it has shapes.
const COPY_TARGETS = {
  "videos without shapes": (_offset, hasShapes) => !hasShapes,
  "the next video": (offset) => offset === 1,
  "all later videos": (offset) => offset > 0,
  "all other videos": () => true,
};

export class SetupControls {
  #setup;
  #toolButtons = new Map();
  #videoSelect = createElement("select", { ariaLabel: "Video" });
  #videoCounter = createElement("small");
  #saveState = createElement("small");
  #rowCountInput = createNumberInput(2, 1);
  #columnCountInput = createNumberInput(2, 1);
  #gapInput = createNumberInput(0, 0);
  #columnMajorCheckbox = createElement("input", { type: "checkbox" });
  #gridFields = createToolbar(
    createLabel("Rows", this.#rowCountInput),
    createLabel("Columns", this.#columnCountInput),
    createLabel("Gap", this.#gapInput, "px"),
    createLabel(this.#columnMajorCheckbox, "Number the arenas by column"),
  );
  #moveAllCheckbox = createElement("input", { type: "checkbox" });
  #shapeNameInput = createElement("input", { size: 12 });
  #shapeNameTitle = createElement("span");
  #shapeNameField = createLabel(this.#shapeNameTitle, this.#shapeNameInput);
  #hint = createHint("");
  #videoError = createElement(".error.overlay");
  #playText = createElement("span", {}, "Play");
  #clock = createElement("output.clock");
  #slider = createElement("input", { type: "range", ariaLabel: "Time", step: "any", value: 0 });
  #trialBar = createElement(".trial-bar");
  #activeEntriesText = createElement("small");
  #copyTargetSelect = createElement("select", { ariaLabel: "Videos to copy to" });
  #metadataInput = createElement("input", {
    placeholder: "Metadata, such as treatment",
    ariaLabel: "New metadata column",
  });
  #tableError = createElement(".error");
  #result = createElement("", { role: "alert" });

  /** @param {Setup} setup */
  constructor(setup, saves) {
    this.#setup = setup;
    const { editor, trackOverlay, table } = setup;
    const { errorList, statusLine } = new SaveStatus(saves);
    const tools = [...this.#createDrawingControls(), ...this.#createBatchControls()];
    editor.element.append(this.#videoError);
    this.elements = [
      createElement("header", {}, this.#createVideoToolbar(), this.#createSaveToolbar()),
      createElement(
        "section.editor",
        {},
        createElement(".sidebar", {}, editor.element, ...this.#createTimeControls()),
        createElement(".sidebar", {}, ...tools, trackOverlay.summary),
      ),
      this.#createTableToolbar(),
      table.element,
      createHint(PASTE_HINT),
      createElement("footer", {}, this.#tableError, this.#result, errorList, statusLine),
    ];
  }

  get gridOptions() {
    const readInteger = (input) => Math.round(input.valueAsNumber) || 0;
    return {
      rowCount: clamp(readInteger(this.#rowCountInput), 1, MAX_GRID_SIZE),
      columnCount: clamp(readInteger(this.#columnCountInput), 1, MAX_GRID_SIZE),
      gap: Math.max(0, readInteger(this.#gapInput)),
      isColumnMajor: this.#columnMajorCheckbox.checked,
    };
  }

  get shouldMoveAllShapes() {
    return this.#moveAllCheckbox.checked;
  }

  render() {
    const { videos, video, state, selectedEntry, videoEntries } = this.#setup;
    const { tool, selectedShape: shape } = this.#setup.editor;
    if (this.#videoSelect.renderedVideos !== `${videos}`) {
      this.#videoSelect.renderedVideos = `${videos}`;
      this.#videoSelect.replaceChildren(...videos.map((name) => new Option(name, name)));
    }
    this.#videoSelect.value = video;
    this.#videoCounter.textContent = `${videos.indexOf(video) + 1} of ${videos.length}`;
    this.#saveState.textContent = state.isSaved ? "All changes saved" : "Unsaved changes";
    for (const [name, button] of this.#toolButtons) button.ariaPressed = String(name === tool);
    this.#gridFields.hidden = tool !== "grid";
    this.#hint.textContent = tool ? `${TOOL_HINTS[tool]} ${KEYBOARD_HINT}` : SELECTION_HINT;
    this.#shapeNameField.hidden = Boolean(tool) || !shape || shape.column === "crop";
    this.#shapeNameTitle.textContent = shape?.column === "ruler" ? "Length in cm" : "Zone name";
    if (!this.#shapeNameInput.matches(":focus")) this.#shapeNameInput.value = shape?.name ?? "";
    const activeName = selectedEntry ? getEntryName(selectedEntry) : `all ${videoEntries.length}`;
    this.#activeEntriesText.textContent = videoEntries.length > 1 ? `for ${activeName}` : "";
    this.#renderTableError();
    this.renderTime();
  }

  renderTime() {
    const { player, recording, activeEntries: [{ cells }] } = this.#setup;
    const duration = this.#slider.max = recording?.end ?? 1;
    this.#slider.value = player.time;
    this.#clock.textContent = recording
      ? `${formatTime(player.time, 2)} of ${formatTime(duration, 0)}`
      : "";
    this.#playText.textContent = player.isPlaying ? "Pause" : "Play";
    const [start, end] = [Number(cells.start) || 0, Number(cells.end) || duration];
    this.#trialBar.style.marginLeft = `${100 * clamp(start / duration, 0, 1)}%`;
    this.#trialBar.style.marginRight = `${100 * clamp(1 - end / duration, 0, 1)}%`;
  }

  showVideoError(text) {
    this.#videoError.textContent = text;
  }

  focusShapeName() {
    this.#shapeNameInput.focus({ preventScroll: true });
    this.#shapeNameInput.select();
  }

  /** `unassignedObservation` names a saved observation whose labels match no single entry. */
  showResult({ error = "", notice = "", unassignedObservation = "" }) {
    this.#result.className = error ? "error" : "notice";
    this.#result.replaceChildren(error ? `Not saved. ${error} ` : notice);
    if (!unassignedObservation) return;
    const onClick = () => this.#reassignLabels(unassignedObservation);
    this.#result.append(createButton("Assign the labels to the selected row", "", onClick));
  }

  async #reassignLabels(observation) {
    const { selectedEntry } = this.#setup;
    if (!selectedEntry) {
      const error = "Select the arena or row that should receive the labels.";
      return this.showResult({ error, unassignedObservation: observation });
    }
    const parameters = { observation, key: selectedEntry.key };
    await this.#setup.applyEdit("Assign the labels", "reassign_labels", parameters);
    this.#setup.applyEdit("Save", "save_table");
  }

  #renderTableError() {
    const { state: { entries, isOutdated, tableName }, selectedEntry } = this.#setup;
    const entry = selectedEntry?.error ? selectedEntry : entries.find(({ error }) => error);
    // A shape is invalid until its name or length has been typed.
    const rowError = entry && !this.#shapeNameInput.matches(":focus") &&
      `Row ${entries.indexOf(entry) + 1}, ${getEntryName(entry)}: ${entry.error}`;
    const conflict = `${tableName} was changed outside this page. Saving replaces it, and keeps ` +
      "a backup. To load it instead, discard your changes.";
    this.#tableError.textContent = rowError || (isOutdated ? conflict : "");
  }

  #createKeyButton(text, key, shortcut = key, classSelector = "") {
    const onClick = (event) => this.#setup.keyHandlers[key](event);
    return createButton(text, shortcut, onClick, classSelector);
  }

  #createVideoToolbar() {
    this.#videoSelect.onchange = () => this.#setup.openVideo(this.#videoSelect.value);
    return createToolbar(
      this.#videoSelect,
      this.#videoCounter,
      this.#createKeyButton("Previous", "PageUp", "PgUp"),
      this.#createKeyButton("Next", "PageDown", "PgDn"),
    );
  }

  #createSaveToolbar() {
    const setup = this.#setup;
    return createToolbar(
      this.#saveState,
      this.#createKeyButton("Undo", "U"),
      createButton("Redo", "⇧U", () => setup.applyEdit("Redo", "redo")),
      createButton("Discard changes", "", () => setup.applyEdit("Discard", "discard_draft")),
      this.#createKeyButton("Save the table", "S", "S", ".primary"),
    );
  }

  #createTimeControls() {
    this.#slider.oninput = () => this.#setup.seek(this.#slider.valueAsNumber);
    const seekKeys = [["−1 s", "-"], ["‹", ","], ["›", "."], ["+1 s", "+"]];
    return [
      createElement(".slider", {}, this.#slider, this.#trialBar),
      createToolbar(
        this.#createKeyButton(this.#playText, " ", "Space"),
        ...seekKeys.map(([text, key]) => this.#createKeyButton(text, key)),
        this.#clock,
        this.#createKeyButton("Set start", "I"),
        this.#createKeyButton("Set end", "O"),
        this.#activeEntriesText,
      ),
    ];
  }

  #createDrawingControls() {
    const createToolButton = (text, key, tool = text.toLowerCase()) =>
      this.#toolButtons.set(tool, this.#createKeyButton(text, key)).get(tool);
    const nameInput = this.#shapeNameInput;
    nameInput.onblur = () => this.render();
    nameInput.oninput = () => this.#setup.renameShape(nameInput.value.replaceAll("|", "").trim());
    for (const field of [nameInput, this.#gridFields]) {
      field.onkeydown = ({ key }) => {
        if (["Enter", "Escape"].includes(key)) this.#setup.editor.focus();
      };
    }
    return [
      createGroup(
        "Arenas",
        createToolButton("Single", "A", "arena"),
        createToolButton("Grid", "G"),
      ),
      this.#gridFields,
      createGroup(
        "Zones",
        createToolButton("Circle", "C"),
        createToolButton("Rectangle", "R"),
        createToolButton("Polygon", "P"),
      ),
      createGroup("Scale", createToolButton("Ruler", "L")),
      createGroup(
        "Shapes",
        this.#createKeyButton("Next shape", "N"),
        this.#createKeyButton("Next corner", "K"),
        this.#createKeyButton("Zoom", "Z"),
        this.#createKeyButton("Delete", "Delete", "Del"),
        createLabel(this.#moveAllCheckbox, "Move all together"),
      ),
      this.#shapeNameField,
      this.#hint,
    ];
  }

  #createBatchControls() {
    const setup = this.#setup;
    const startTracking = (entries) =>
      setup.setTriggerValue("track", entries.map(({ key }) => key));
    this.#copyTargetSelect.append(...Object.keys(COPY_TARGETS).map((text) => new Option(text)));
    return [
      createGroup(
        "Copy",
        createButton("Copy zones to all arenas", "", () => this.#copyZones()),
        createToolbar(
          createButton("Copy shapes to", "", () => this.#copyShapes()),
          this.#copyTargetSelect,
        ),
      ),
      createGroup(
        "Tracks",
        createButton("Track this video", "", () => startTracking(setup.videoEntries)),
        createButton("Track all videos", "", () => startTracking(setup.state.entries)),
      ),
    ];
  }

  #copyZones() {
    const source = this.#setup.activeEntries.find(({ cells }) => cells.zones);
    if (source) this.#setup.applyEdit("Copy the zones", "copy_zones", { key: source.key });
    else this.showResult({ notice: "Select an arena that has zones first." });
  }

  async #copyShapes() {
    const { videos, video, state } = this.#setup;
    const videosWithShapes = new Set(
      state.entries.filter(({ cells }) => cells.crop || cells.zones || cells.ruler)
        .map(({ cells }) => cells.video),
    );
    if (!videosWithShapes.has(video)) {
      return this.showResult({ notice: "Draw an arena, a zone or a ruler on this video first." });
    }
    const sourceIndex = videos.indexOf(video);
    const isTarget = COPY_TARGETS[this.#copyTargetSelect.value];
    const targets = videos.filter((name, index) =>
      index !== sourceIndex && isTarget(index - sourceIndex, videosWithShapes.has(name))
    );
    if (!await this.#setup.applyEdit("Copy the shapes", "copy_shapes", { video, targets })) return;
    const count = `${targets.length} video${targets.length === 1 ? "" : "s"}`;
    this.showResult({ notice: `Copied to ${count}. Check each, as the camera may have moved.` });
  }

  #createTableToolbar() {
    const setup = this.#setup;
    const createEntryButton = (text, action) =>
      createButton(text, "", () => {
        if (setup.selectedEntry) setup.applyEdit(text, action, { key: setup.selectedEntry.key });
        else this.showResult({ notice: "Select an arena or a row first." });
      });
    const joinVideos = () => {
      const second = setup.videos[setup.videos.indexOf(setup.video) + 1];
      if (second) setup.applyEdit("Join the videos", "join_videos", { first: setup.video, second });
    };
    this.#metadataInput.onkeydown = ({ key }) => {
      if (key === "Enter") this.#addMetadataColumn();
    };
    return createToolbar(
      this.#createKeyButton("Edit the table", "T"),
      createEntryButton("Add a subject or trial to this arena", "add_entry_in_arena"),
      createEntryButton("Remove the row", "remove_entry"),
      createButton("Join with the next video", "", joinVideos),
      this.#metadataInput,
      createButton("Add column", "", () => this.#addMetadataColumn()),
    );
  }

  async #addMetadataColumn() {
    const [setup, name] = [this.#setup, this.#metadataInput.value];
    if (!await setup.applyEdit("Add the column", "add_metadata_column", { name })) return;
    this.#metadataInput.value = "";
    const { entries, metadataColumns } = setup.state;
    setup.table.focusCell(entries.indexOf(setup.activeEntries[0]), metadataColumns.at(-1));
  }
}

function getEntryName({ cells }) {
  return cells.observation || cells.video;
}

function createNumberInput(value, min) {
  return createElement("input", { type: "number", value, min });
}

function createLabel(...children) {
  return createElement("label", {}, ...children);
}

function createGroup(title, ...children) {
  const heading = createElement("small", {}, title);
  const properties = { role: "group", ariaLabel: title };
  return createElement(".group", properties, heading, createToolbar(...children));
}
