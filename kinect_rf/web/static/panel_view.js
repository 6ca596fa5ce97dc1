// Renders the header, the controls, the banners and the frame list from the current state.
import { HttpError } from "./api.js";
import { getElement, resizeChildren, setText } from "./dom.js";
import { listPeople } from "./people.js";

function queryButtons(...commands) {
  return document.querySelectorAll(commands.map((command) => `[data-command="${command}"]`).join());
}

function renderNumberButtons(parent, command, numbers, pressedNumber) {
  const buttons = resizeChildren(parent, numbers.length, () => document.createElement("button"));
  buttons.forEach((button, index) => {
    Object.assign(button.dataset, { command, argument: numbers[index] });
    button.ariaPressed = String(numbers[index] === pressedNumber);
    setText(button, String(numbers[index]));
  });
  return buttons;
}

export function renderControls(store, editor) {
  const { frames, session } = store;
  const confirmedCount = frames.filter((frame) => frame.confirmed).length;
  setText(getElement("title"), session.title);
  setText(getElement("position"), `frame ${editor.frameIndex + 1} of ${frames.length}, ${confirmedCount} confirmed`);

  const frameNumbers = frames.map((_, index) => index + 1);
  renderNumberButtons(getElement("frames"), "showFrame", frameNumbers, editor.frameIndex + 1).forEach((button, index) => {
    const { confirmed, is_edited: isEdited } = frames[index];
    button.className = confirmed ? "confirmed" : isEdited ? "edited" : "";
    button.title = confirmed ? "confirmed" : isEdited ? "corrected, but not confirmed" : "not confirmed";
  });
  getElement("ranking").hidden = !session.is_ranking || store.syncError !== null;

  setText(getElement("label-heading"), editor.isRelabelling ? "Selected box" : "Next box");
  const label = editor.isRelabelling ? editor.selectedBox?.label : editor.nextLabel;
  for (const button of queryButtons("setLabel")) {
    button.ariaPressed = String(button.dataset.argument === label);
    button.style.setProperty("--colour", session.colours[button.dataset.argument]);
  }
  renderNumberButtons(getElement("people"), "setPerson", listPeople(editor.boxes), editor.selectedBox?.person);
  for (const button of queryButtons("setPerson", "setNewPerson", "deleteBox")) button.disabled = !editor.selectedBox;
  const { classList } = getElement("viewport");
  queryButtons("toggleTags")[0].ariaPressed = String(!classList.contains("hide-tags"));
  queryButtons("toggleTint")[0].ariaPressed = String(!classList.contains("hide-tint"));
}

function getSaveStatus({ syncError, unsavedIndices, conflicts, session }) {
  if (conflicts.size || (syncError && unsavedIndices.size)) return "not saved";
  if (syncError) return "offline";
  if (!session) return "loading…";
  return unsavedIndices.size ? "saving…" : "saved";
}

function getErrorText({ syncError, unsavedIndices, session }, hasImageFailed) {
  if (syncError) {
    const prefix = unsavedIndices.size ? "Not saved. " : "";
    if (syncError instanceof HttpError) return `${prefix}The server reports: ${syncError.message}. Retrying.`;
    return `${prefix}The server is unreachable. Start annotate again and keep this page open: it reconnects by itself.`;
  }
  if (hasImageFailed) return "This frame's image did not load. Retrying.";
  return session?.ranking_error ? `No more frames are proposed: ${session.ranking_error}` : "";
}

function getCompletionNotice({ session, frames, hasPendingEdits, syncError }) {
  if (!session || syncError || hasPendingEdits || !frames.every((frame) => frame.confirmed)) return null;
  if (session.is_ranking) return { text: "More frames are being selected.", className: "success" };
  return { text: "Every frame is confirmed. Press Finish to write the bag.", className: "success" };
}

/** `notice` is { text, className } or null. */
export function renderStatus(store, notice, hasImageFailed) {
  setText(getElement("save-status"), getSaveStatus(store));
  getElement("save-status").classList.toggle("error", store.syncError !== null || store.conflicts.size > 0);

  const errorText = getErrorText(store, hasImageFailed);
  setText(getElement("error"), errorText);
  getElement("error").hidden = !errorText;

  const [conflict] = store.conflicts;
  getElement("conflict").hidden = !conflict;
  if (conflict) {
    const [index, { reason }] = conflict;
    const text = `Your edit of frame ${index + 1} is not saved: ${reason}. That frame now has the saved boxes.`;
    setText(getElement("conflict-text"), text);
  }

  const { text = "", className = "" } = notice ?? getCompletionNotice(store) ?? {};
  setText(getElement("notice"), text);
  Object.assign(getElement("notice"), { className, hidden: !text });
}
