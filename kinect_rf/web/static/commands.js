// Maps keys, and buttons with data-command and data-argument, to commands.
const DOUBLE_CLICK_INTERVAL_MS = 400;
const CONFIRM_COMMANDS = new Set(["accept", "acceptEmpty"]);
const REPEATABLE_COMMANDS = new Set(["showPrevious", "showNext", "zoomIn", "zoomOut"]);
const KEY_BINDINGS = new Map([
  ["Enter", ["accept"]],
  ["e", ["acceptEmpty"]],
  ["h", ["setLabel", "head"]],
  ["l", ["setLabel", "left_hand"]],
  ["r", ["setLabel", "right_hand"]],
  ...[..."123456789"].map((digit) => [digit, ["setPerson", digit]]),
  ["n", ["setNewPerson"]],
  ["z", ["undo"]],
  ["Delete", ["deleteBox"]],
  ["Backspace", ["deleteBox"]],
  ["Escape", ["deselect"]],
  ["ArrowLeft", ["showPrevious"]],
  ["ArrowRight", ["showNext"]],
  ["+", ["zoomIn"]],
  ["=", ["zoomIn"]],
  ["-", ["zoomOut"]],
  ["0", ["resetZoom"]],
  ["t", ["toggleTags"]],
  ["m", ["toggleTint"]],
]);

/** Call `runCommand(name, argument)` once for each deliberate key press or click. */
export function bindCommands(runCommand) {
  document.addEventListener("keydown", (event) => {
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const isBrowserShortcut = event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z");
    const activatesButton = key === "Enter" && !event.repeat && event.target.matches("button:focus-visible");
    if (!KEY_BINDINGS.has(key) || isBrowserShortcut || activatesButton) return;
    event.preventDefault();
    const [name, argument] = KEY_BINDINGS.get(key);
    if (!event.repeat || REPEATABLE_COMMANDS.has(name)) runCommand(name, argument);
  });

  let lastConfirmClickMs = -Infinity;
  document.addEventListener("click", (event) => {
    const button = event.target.closest("button[data-command]");
    if (!button) return;
    const { command, argument } = button.dataset;
    const isPointerClick = event.detail > 0;
    if (isPointerClick) button.blur(); // so that Enter accepts the frame, and does not click again
    if (isPointerClick && CONFIRM_COMMANDS.has(command)) {
      // The second click would confirm the next frame unseen. Not every browser counts taps.
      if (event.detail > 1 || event.timeStamp - lastConfirmClickMs < DOUBLE_CLICK_INTERVAL_MS) return;
      lastConfirmClickMs = event.timeStamp;
    }
    runCommand(command, argument);
  });
}
