// Entry point: connects the store, the editor, the views and the input handlers.
import { ApiClient } from "./api.js";
import { bindCommands } from "./commands.js";
import { getElement } from "./dom.js";
import { Editor } from "./editor.js";
import { ImageView } from "./image_view.js";
import { renderControls, renderStatus } from "./panel_view.js";
import { PointerInput } from "./pointer_input.js";
import { SessionStore } from "./store.js";
import { Viewport } from "./viewport.js";

const ZOOM_STEP = 1.5;
const RELOAD_NOTICE_KEY = "reload-notice";

const api = new ApiClient();
const store = new SessionStore(api);
const editor = new Editor(store);
const viewport = new Viewport(getElement("viewport"), render);
const imageView = new ImageView({ api, store, editor, viewport }, render);
const pointerInput = new PointerInput(getElement("viewport"), viewport, editor);

// { text, className } about the last export or reload. An edit makes it obsolete.
let notice = JSON.parse(sessionStorage.getItem(RELOAD_NOTICE_KEY));
sessionStorage.removeItem(RELOAD_NOTICE_KEY);

function render() {
  if (editor.frameIndex !== null) {
    imageView.render();
    renderControls(store, editor);
  }
  renderStatus(store, notice, imageView.hasFailed);
}

async function exportBag() {
  const progressNotice = (notice = { text: "Writing the bag…", className: "success" });
  try {
    const { message, is_warning: isWarning } = await store.exportBag();
    // After an edit during the export, the summary would not describe the current frames.
    if (notice === progressNotice) notice = { text: message, className: isWarning ? "warning" : "success" };
  } catch (error) {
    notice = { text: `The bag was not written: ${error.message}`, className: "error" };
  }
  render();
}

function reloadForNewSession() {
  let text = "annotate now serves another session at this address, so the page was reloaded.";
  if (store.hasPendingEdits) {
    text += " Your unsaved edits were rejected here. This tab saves them if you run the previous command again.";
  }
  sessionStorage.setItem(RELOAD_NOTICE_KEY, JSON.stringify({ text, className: "warning" }));
  location.reload();
}

const COMMANDS = {
  accept: () => editor.confirmFrame(),
  acceptEmpty: () => editor.confirmFrame([]),
  showPrevious: () => editor.showFrame(editor.frameIndex - 1),
  showNext: () => editor.showFrame(editor.frameIndex + 1),
  showFrame: (number) => editor.showFrame(Number(number) - 1),
  setLabel: (label) => editor.setLabel(label),
  setPerson: (number) => editor.setPerson(Number(number)),
  setNewPerson: () => editor.setNewPerson(),
  deleteBox: () => editor.deleteBox(),
  deselect: () => editor.selectBox(null),
  undo: () => editor.undoEdit(),
  keepSavedVersion: () => editor.resolveConflict(false),
  restoreLocalVersion: () => editor.resolveConflict(true),
  zoomIn: () => viewport.zoomAndPan(ZOOM_STEP),
  zoomOut: () => viewport.zoomAndPan(1 / ZOOM_STEP),
  resetZoom: () => viewport.resetZoom(),
  toggleTags: () => getElement("viewport").classList.toggle("hide-tags"),
  toggleTint: () => getElement("viewport").classList.toggle("hide-tint"),
  finish: exportBag,
};

bindCommands((name, argument) => {
  if (editor.frameIndex === null || pointerInput.isDragging || store.isExpired) return;
  COMMANDS[name](argument);
  render();
});
editor.addEventListener("change", render);
store.addEventListener("change", render);
store.addEventListener("edit", () => (notice = null));
store.addEventListener("expire", reloadForNewSession);
addEventListener("beforeunload", (event) => {
  if (store.hasPendingEdits && !store.isExpired) event.preventDefault();
});
store.runPollLoop();
