// Filter key presses for the workbench, and name them identically on every keyboard layout.

const NAMES_BY_CODE = { Comma: ",", Period: ".", Minus: "-", Equal: "=" };
const CONTROL_SELECTOR = "button, a, summary, select";
const TOGGLE_SELECTOR = "[type=radio], [type=checkbox]";
const DATA_GRID_SELECTOR = "[data-testid=stDataFrame], #portal";

/** Letters are in upper case. Ctrl+Z and Cmd+Z are U, and other combinations are undefined. */
function getKeyName({ key, code, shiftKey, ctrlKey, metaKey, altKey }) {
  const [, digit, letter] = code.match(/^(?:Digit(\d)|Key(\w))$/) ?? [];
  let name = key;
  // French and Czech layouts have symbols on the digit row, and Russian has no Latin letters.
  if (digit && !shiftKey) name = digit;
  else if (/^[^ -~]$/.test(key) || key === ")") name = letter ?? NAMES_BY_CODE[code] ?? key;
  if (name.length === 1) name = name.toUpperCase();
  if (altKey) return;
  if (ctrlKey || metaKey) return name === "Z" ? "U" : undefined;
  return name;
}

/** Call `onKey` with each key's name and event, until `signal` is aborted. */
export function addKeyListener(onKey, signal) {
  // A clicked control keeps the focus, but receives keys only if it was focused with Tab.
  let clickedControls = new WeakSet();
  const onPointerDown = (event) => {
    for (const element of event.composedPath()) {
      if (element.matches?.(CONTROL_SELECTOR)) clickedControls.add(element);
      if (element.control?.matches?.(TOGGLE_SELECTOR)) clickedControls.add(element.control);
    }
  };
  const onKeyDown = (event) => {
    const [target] = event.composedPath();
    if (event.key === "Tab") clickedControls = new WeakSet();
    if (!event.key || isDialogOpen() || target.closest(DATA_GRID_SELECTOR)) return;
    const isActivation = target.matches(CONTROL_SELECTOR) && ["Enter", " "].includes(event.key);
    if (clickedControls.has(target)) {
      if (isActivation || (target.matches(TOGGLE_SELECTOR) && /^( |Arrow)/.test(event.key))) {
        event.preventDefault();
        event.stopPropagation();
        target.blur();
      }
    } else if (isActivation || target.matches("input:not([type=range]), textarea, select")) return;
    const name = getKeyName(event);
    if (name) onKey(name, event);
  };
  document.addEventListener("pointerdown", onPointerDown, { capture: true, signal });
  document.addEventListener("keydown", onKeyDown, { capture: true, signal });
}

function isDialogOpen() {
  const dialogs = document.querySelectorAll("dialog, [role=dialog]");
  return [...dialogs].some((dialog) => dialog.getClientRects().length);
}
