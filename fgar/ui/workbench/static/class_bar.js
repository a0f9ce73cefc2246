// The row of classes, with their shortcuts and label counts, and the fields that edit them.

/** @import { Workbench } from "./workbench.js" */
import { createButton, createElement } from "./dom.js";

export class ClassBar {
  #workbench;
  #chips = createElement(".chips");
  #completions = createElement("datalist", { id: "classes" });
  #isEditing = false;
  #unsavedNames = []; // typed class names, whose digits work before they are saved
  #nameInput = this.createNameInput("Type a class (N)", { onEnter: () => this.#submitName() });

  /** @param {Workbench} workbench */
  constructor(workbench) {
    this.#workbench = workbench;
    const editButton = createButton("Rename or delete", "", () => {
      this.#isEditing = !this.#isEditing;
      editButton.textContent = this.#isEditing ? "Done" : "Rename or delete";
      this.#chips.replaceChildren();
      this.render();
    }, ".borderless");
    const children = [this.#chips, this.#nameInput, editButton, this.#completions];
    this.element = createElement(".classes", {}, ...children);
  }

  render() {
    const { classes } = this.#workbench.state;
    const options = classes.map(({ name }) => createElement("option", { value: name }));
    this.#completions.replaceChildren(...options);
    if (!this.#isEditing) return this.#chips.replaceChildren(...classes.map(this.#createChip));
    // A focused field must stay in the document, so only the chips that differ are replaced.
    const oldChips = [...this.#chips.children];
    const chips = classes.map(({ name }) =>
      oldChips.find((chip) => chip.currentName === name) ?? this.#createEditableChip(name)
    );
    for (const chip of oldChips) if (!chips.includes(chip)) chip.remove();
    chips.forEach((chip, index) => {
      const chipAtIndex = this.#chips.children[index] ?? null;
      if (chip !== chipAtIndex) this.#chips.insertBefore(chip, chipAtIndex);
      chip.update(classes[index]);
    });
  }

  /** Return the class whose shortcut is `key`, or undefined. */
  getClassName(key) {
    const { classes } = this.#workbench.state;
    const savedClass = classes.find(({ shortcut }) => shortcut === key);
    if (savedClass || !/^[1-9]$/.test(key)) return savedClass?.name;
    const names = classes.map(({ name }) => name);
    for (const name of this.#unsavedNames) {
      if (!names.some((other) => other.toLowerCase() === name.toLowerCase())) names.push(name);
    }
    // The saved classes end with `no action`, whose digit is 0, so index and digit agree after it.
    return names[Number(key)];
  }

  getColour(className) {
    const { classes } = this.#workbench.state;
    return classes.find(({ name }) => name === className)?.colour ?? "#777777";
  }

  createTag(name) {
    return createElement("span.tag", { style: { "--colour": this.getColour(name) } }, name);
  }

  focusNameInput() {
    this.#nameInput.focus();
  }

  /**
   * Return a field that completes class names. Enter or blur passes a changed name to `onCommit`.
   * The field's `defaultValue` is the last committed name, which Escape restores.
   * @param {string} placeholder
   * @param {{ onCommit?: (name: string) => any, onEnter?: () => any }} handlers
   */
  createNameInput(placeholder, { onCommit, onEnter }) {
    const input = createElement("input", { placeholder, ariaLabel: placeholder, maxLength: 200 });
    const commitName = () => {
      if (!onCommit) return;
      const name = input.value.trim();
      if (name && name !== input.defaultValue) onCommit(input.defaultValue = name);
      input.value = input.defaultValue;
    };
    input.setAttribute("list", "classes");
    // Switching to another window also blurs the field, perhaps in the middle of a word.
    input.onblur = () => document.hasFocus() && commitName();
    input.onkeydown = (event) => {
      if (event.isComposing) return;
      if (event.key === "Enter") {
        event.preventDefault();
        commitName();
        onEnter?.();
      } else if (event.key === "Escape") {
        input.value = input.defaultValue;
        this.#workbench.focus();
      }
    };
    return input;
  }

  /** Label the selection with the typed name, or only add the class if nothing is selected. */
  #submitName() {
    const workbench = this.#workbench;
    const name = this.#nameInput.value.trim();
    this.#nameInput.value = "";
    workbench.focus();
    if (!name) return;
    workbench.queueInput(async () => {
      this.#unsavedNames.push(name);
      await (workbench.assignLabel(name) ??
        workbench.saves.save(`add ${name}`, "add_class", { name }));
      this.#unsavedNames.shift();
    });
  }

  #createChip = ({ name, count, shortcut, colour }) =>
    createElement(
      "button.chip",
      {
        onclick: () => this.#workbench.queueInput(() => this.#workbench.assignLabel(name)),
        style: { "--colour": colour },
      },
      shortcut && createElement("kbd", {}, shortcut),
      createElement("span", {}, name),
      createElement("small", { title: "Number of labels" }, String(count)),
    );

  #createEditableChip(initialName) {
    const { saves } = this.#workbench;
    const renameClass = async (newName) => {
      const oldName = chip.currentName;
      chip.currentName = newName;
      const parameters = { old: oldName, new: newName };
      await saves.save(`rename ${oldName} to ${newName}`, "rename_class", parameters);
      this.render();
    };
    const input = this.createNameInput("Class name", { onCommit: renameClass });
    input.title = "Entering the name of another class merges the two.";
    input.defaultValue = initialName;
    const deleteButton = createButton("×", "", () => {
      saves.save(`delete ${chip.currentName}`, "delete_class", { name: chip.currentName });
    }, ".borderless");
    const chip = createElement(".chip", {}, input, deleteButton);
    chip.update = ({ name, colour, count }) => {
      chip.currentName = name;
      chip.style.setProperty("--colour", colour);
      input.ariaLabel = `Rename ${name}`;
      deleteButton.title = deleteButton.ariaLabel = `Delete ${name} and its ${count} labels`;
    };
    return chip;
  }
}
