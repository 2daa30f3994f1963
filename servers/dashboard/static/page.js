// Building elements and calling the launcher. Strings only ever become text nodes, never markup.

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter((child) => child !== null));
  return made;
}

export function button(label, action, className = "") {
  const made = element("button", className, label);
  made.addEventListener("click", () => action().then(() => notify(""), notify));
  return made;
}

// Replaces only what changed, so that a button is not swapped from under a click.
export function show(parent, children) {
  children.forEach((child, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(child);
    else if (old.isEqualNode(child)) return;
    else if (hasSameShell(old, child)) show(old, [...child.childNodes]);
    else old.replaceWith(child);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

function hasSameShell(old, fresh) {
  const isContainer = old instanceof HTMLElement && old.tagName !== "BUTTON";
  return isContainer && old.cloneNode().isEqualNode(fresh.cloneNode());
}

export function notify(problem) {
  document.getElementById("notice").textContent = problem.message ?? problem;
}

export async function api(path, body) {
  const response = await fetch(`/api/${path}`, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${location.hash.slice(1)}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}
