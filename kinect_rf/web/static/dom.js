// DOM helpers. Text from the user's files is only ever assigned to textContent.
export function getElement(id) {
  return document.getElementById(id);
}

/** Add or remove children of `parent` until it has `count`, and return them. Focus is preserved. */
export function resizeChildren(parent, count, createChild) {
  while (parent.children.length > count) parent.lastElementChild.remove();
  while (parent.children.length < count) parent.append(createChild());
  return [...parent.children];
}

/** Assign only a changed text, so that live regions and text selections are not disturbed. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
